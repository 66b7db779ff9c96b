package etcdlive

import (
	"context"
	"encoding/json"
	"errors"
)

func loginRequest(user, password string) request {
	body, _ := json.Marshal(map[string]string{"name": user, "password": password}) // strings cannot fail
	return request{"/v3/auth/authenticate", body, "/etcdserverpb.Auth/Authenticate", encodeLogin(user, password)}
}

// login gets a token from the first endpoint to give one. With authentication
// off there is neither a token nor an error.
func (s *session) login(ctx context.Context) (token string, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type attempt struct {
		token string
		err   error
	}
	attempts := make(chan attempt, len(s.config.Endpoints))
	for _, url := range s.config.Endpoints {
		c := client{session: s, url: url}
		go func() {
			token, err := c.login(ctx)
			attempts <- attempt{token, err}
		}()
	}
	for range s.config.Endpoints {
		a := <-attempts
		switch {
		case errors.Is(a.err, errAuthOff):
			return "", nil
		case a.err == nil, errors.Is(a.err, ErrDenied):
			return a.token, a.err
		}
		err = a.err
	}
	return "", err
}

func (c client) login(ctx context.Context) (string, error) {
	r := loginRequest(c.session.config.User, c.session.config.Password)
	var reply loginReply
	err := c.callGateway(ctx, r, &reply)
	if !gatewayFailed(err) {
		return reply.Token, err
	}
	if grpcErr := c.callGRPC(ctx, r, &reply); grpcErr != nil {
		return "", clearerOf(err, grpcErr)
	}
	return reply.Token, nil
}

func (o *Observer) keptToken() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.token
}

func (o *Observer) keepToken(token string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.token = token
}

// look asks the members once. It logs in first, unless it has kept a token: a
// login costs the servers a password hash, and needs quorum.
func (o *Observer) look(ctx context.Context) (*look, error) {
	if token := o.keptToken(); token != "" {
		l, err := o.lookWith(ctx, token)
		if err != nil || !l.wasDenied() {
			return l, err
		}
		o.keepToken("") // it has expired
	}
	return o.lookWith(ctx, "")
}

// lookWith looks with the given token or, if that is empty, a new one.
func (o *Observer) lookWith(parent context.Context, token string) (*look, error) {
	ctx, closeConnections := context.WithCancel(parent)
	defer closeConnections()
	l := newLook(newSession(ctx, &o.config))
	if token == "" && o.config.User != "" {
		// Any other failure is not the end: some releases answer without a token.
		token, l.loginErr = l.session.login(ctx)
		if errors.Is(l.loginErr, ErrDenied) {
			return nil, messageError{"the login failed: wrong user name or password", ErrDenied}
		}
		o.keepToken(token)
	}
	l.run(ctx, token)
	// If the caller gave up, the members' silence is not theirs.
	return l, parent.Err()
}
