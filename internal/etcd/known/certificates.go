package known

import "github.com/raftguard/raftguard/internal/etcd/advice"

const (
	whose       = "the certificate is that of"
	thenRestart = "; restart that member, and force nothing: its data is whole"
)

// certificateErrors are why TLS fails between two members. Both run, so each is a
// link that is cut.
var certificateErrors = []*Error{
	{
		Code: Certificate, Title: "certificate has expired or is not yet valid", Here: whose,
		Meaning: "a member's peer certificate has expired, or a host's clock is wrong",
		Next:    advice.Say("check the clocks, and renew the peer certificate" + thenRestart),
	},
	{
		Code: Certificate, Title: "certificate signed by unknown authority", Here: whose,
		Meaning: "a member's peer certificate comes from another authority than the one that its peer trusts",
		Next:    advice.Say("give all members the same peer authority, and issue the peer certificate from it" + thenRestart),
	},
	{
		Code: Certificate, Title: "x509: certificate is valid for", Here: whose,
		Phrases: []string{"doesn't contain any IP SANs", "certificate is not valid for any names", "relies on legacy Common Name"},
		Meaning: "a member's peer certificate does not name the host of its peer URL",
		Next:    advice.Say("issue the peer certificate again, with that host among its names" + thenRestart),
	},
	{
		Code: Certificate, Title: "does not match any of DNSNames", Here: whose,
		Meaning: "a member's connections come from an address that its peer certificate does not name, as behind NAT or with a second interface",
		Next:    advice.Say("issue the peer certificate again, with that address among its names" + thenRestart),
	},
	{
		Code: Certificate, Title: "certificate specifies an incompatible key usage", Here: whose,
		Meaning: "a member's peer certificate does not serve both as a server's and as a client's",
		Next:    advice.Say("issue the peer certificate again, for both server and client authentication" + thenRestart),
	},
	{
		Code: Certificate, Title: "remote error: tls", Here: "it was rejected by",
		Meaning: "a peer rejected the peer certificate of the member that wrote this log",
		Next:    advice.Say("that peer's log says why; mend this member's peer certificate" + thenRestart),
	},
}

// setUpErrors are why TLS fails before any certificate is looked at. On a client port
// they are everyday noise, from load balancers and port scans.
var setUpErrors = []*Error{
	{
		Code: Certificate, Title: "server gave HTTP response to HTTPS client", Here: "the other member is",
		Phrases: []string{"first record does not look like a TLS handshake"},
		Meaning: "one member uses TLS between peers, and the other does not",
		Next:    advice.Say("make each member listen with the scheme of its peer URL in the list" + thenRestart).Run(advice.ListMembers),
	},
	{
		Code: Certificate, Title: "client didn't provide a certificate", Here: "it came from",
		Meaning: "a connection to the peer port had no certificate",
		Next:    advice.Say("if it is a member's, give that member its peer certificate and key" + thenRestart),
	},
}

// anyPortErrors are the certificate errors, for a line that does not say which port it is about.
var anyPortErrors = func() (errors []*Error) {
	for _, e := range certificateErrors {
		doubtful := *e
		doubtful.Code = CertificateAtAnyPort
		doubtful.Meaning += ", unless the other end was a client, which the line does not say"
		errors = append(errors, &doubtful)
	}
	return errors
}()
