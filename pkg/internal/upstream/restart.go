package upstream

import (
	"context"
	"os"
	"syscall"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
)

// identityVariable hands a replica's name in the election to the program that replaces it.
const identityVariable = "BERTH_RESTARTED_AS"

// RestartOnChange starts the program afresh once the API server has another version or other feature gates, since
// those decide which plugins and informers there are. canStart says why the configuration would stop a new start, if it would.
//
// The process is replaced in place. So nothing of the old program runs beside the new one, and a leader keeps its lease.
func (s *Server) RestartOnChange(ctx context.Context, canStart func() error) {
	if s.follower == nil {
		return
	}
	logger := klog.FromContext(ctx)
	s.follower.canStart = canStart
	for {
		next, err := s.follower.awaitChange(ctx, sleep)
		if err != nil {
			return
		}
		logger.Info("Restarting to follow the API server", "was", s.follower.running, "is", next)
		logger.Error(s.restart(), cannotRestart)
	}
}

// restart returns only if it fails.
func (s *Server) restart() error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	environment := os.Environ()
	if election := s.completed.LeaderElection; election != nil {
		environment = append(environment, identityVariable+"="+election.Lock.Identity())
	}
	klog.Flush()
	return syscall.Exec(program, os.Args, environment)
}

// resumeIdentity stands for election under the name of the program that this one replaced, if there was one.
func (s *Server) resumeIdentity() error {
	if identity, election := os.Getenv(identityVariable), s.completed.LeaderElection; identity != "" && election != nil {
		if lock, ok := election.Lock.(*resourcelock.LeaseLock); ok {
			lock.LockConfig.Identity = identity
		}
	}
	return os.Unsetenv(identityVariable)
}
