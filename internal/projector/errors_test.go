package projector

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins-dev/reins/internal/fault"
)

func TestACallerHearsWhyTheRuntimeFailedButNothingOfTheWayThere(t *testing.T) {
	const hidden = "the runtime is unavailable; try again"
	for err, want := range map[error]string{
		fault.New(fault.Unavailable, "the disk is full").GRPCStatus().Err():    "the disk is full",
		status.Error(codes.Unavailable, "dial tcp 10.0.0.1:7421: refused"):     hidden,
		fault.New(fault.Unauthorized, "the token is wrong").GRPCStatus().Err(): hidden,
	} {
		told := fault.From(FromRuntime(err))
		assert.Equal(t, fault.Unavailable, told.Code)
		assert.Equal(t, want, told.Message)
	}
}
