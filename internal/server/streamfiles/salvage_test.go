package streamfiles_test

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/server/node"
	"example.com/rostrum/internal/server/salvage"
	"example.com/rostrum/internal/testing/expect"
)

func TestSalvageSaysThatALostRunsKeyIsFree(t *testing.T) {
	ctx, s := t.Context(), newSample(t)
	f, victim, to := maps.Clone(s.stopped), s.ids[0], home.Folder(filepath.Join(t.TempDir(), "saved"))
	f.flipAt(victim+`","type":"run.submitted"`, "JOURNAL", "HISTORY")
	lost := expect.Must(node.Salvage(ctx, f.write(t), nil, to, quiet)).Lost
	if !slices.ContainsFunc(lost, func(l salvage.Loss) bool { return l.Run == victim && strings.Contains(l.What, "submit key is free") }) {
		t.Errorf("the losses don't name the key: %+v", lost)
	}
	again := expect.Must(expect.Must(start(t, to)).Client.Submit(ctx, s.submissions[victim]))
	expect.Equal(t, again.ID != victim, true)
}

func TestABlobThatSalvageLostIsSaidToBeOnlyInABackup(t *testing.T) {
	ctx, s := t.Context(), newSample(t)
	f, victim, to := maps.Clone(s.stopped), s.ids[2], home.Folder(filepath.Join(t.TempDir(), "saved"))
	f.flipAt(s.submissions[victim].Inputs["text"].(string), "BLOBS")
	expect.Must(node.Salvage(ctx, f.write(t), nil, to, quiet))
	_, err := expect.Must(start(t, to)).Client.Retry(ctx, victim, "", client.Submission{})
	expect.Error(t, err, "only a backup has it")
}
