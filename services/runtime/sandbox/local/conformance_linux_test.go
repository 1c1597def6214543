package local_test

import (
	"testing"

	"github.com/reins-dev/reins/services/runtime/sandbox"
	"github.com/reins-dev/reins/services/runtime/sandbox/local"
	"github.com/reins-dev/reins/services/runtime/sandbox/sandboxtest"
)

func TestConformance(t *testing.T) {
	sandboxtest.Run(t, local.Provider{}, sandbox.Spec{Unconfined: local.CanConfine() != nil})
}
