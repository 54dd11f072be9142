package natsbus

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

// The client names few of these codes, so the server's own table vouches for them.
func TestOnlyAClustersTransientErrorsAreWaitedOut(t *testing.T) {
	for id, want := range map[server.ErrorIdentifier]bool{
		server.JSClusterNoPeersErrF: true, server.JSClusterNotAvailErr: true, server.JSStreamNameExistErr: true, server.JSStreamOfflineErr: true,
		server.JSNotEnabledForAccountErr: false, server.JSStreamReplicasNotSupportedErr: false, server.JSStreamStoreFailedF: false,
	} {
		e := server.ApiErrors[id]
		if got := Transient(&jetstream.APIError{ErrorCode: jetstream.ErrorCode(e.ErrCode)}); got != want {
			t.Errorf("Transient(%v) = %t", e, got)
		}
	}
}
