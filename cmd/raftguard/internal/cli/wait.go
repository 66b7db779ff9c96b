package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/raftguard/raftguard/cmd/raftguard/internal/render"
	"github.com/raftguard/raftguard/internal/text"
	"github.com/raftguard/raftguard/membership"
	"github.com/raftguard/raftguard/promote"
)

const pollEvery = 500 * time.Millisecond

// keepAsking repeats a check until it is allowed or the time is up, and returns
// the last answer. Errors are waited out too: a learner has no name until it
// has started, and members disagree while a change is applied.
func (o *options) keepAsking(ctx context.Context, src source, sys System, a answer) answer {
	show := func(line string) {
		if sys.StderrTerminal {
			_, _ = fmt.Fprintf(sys.Stderr, "\r\x1b[K%.79s", text.Printable(line))
		}
	}
	defer show("")
	tracker := promote.Tracker{Settle: time.Nanosecond} // the check itself has no settling period
	deadline := time.Now().Add(o.wait)
	for (a.err != nil || a.code != exitYes) && time.Now().Before(deadline) {
		show(fmt.Sprintf("waiting (%v left): %s", time.Until(deadline).Round(time.Second), progressLine(&tracker, a)))
		select {
		case <-ctx.Done():
			return a
		case <-time.After(min(pollEvery, time.Until(deadline))):
		}
		a = o.answer(ctx, src)
	}
	return a
}

// progressLine says in a few words what the wait is for.
func progressLine(t *promote.Tracker, a answer) string {
	check, ok := a.result.(render.Check)
	if !ok || a.err != nil {
		return fmt.Sprint(a.err)
	}
	reason := check.Verdict.Reason()
	err := t.Observe(a.cluster, time.Now())
	if err != nil || reason != membership.ErrLearnerLagging {
		return string(reason)
	}
	for _, part := range check.Change.Parts() {
		switch p := t.Progress(part.ID()); p.Phase {
		case promote.CatchingUp:
			return fmt.Sprintf("%d entries behind, ready in about %v", p.Lag, p.ReadyIn.Round(time.Second))
		case promote.Behind, promote.Stalled, promote.NotClosing:
			return fmt.Sprintf("%d entries behind (%v)", p.Lag, p.Phase)
		case promote.Unknown, promote.Absent, promote.Settling, promote.Ready:
			// This part is not the learner that lags.
		}
	}
	return string(reason)
}
