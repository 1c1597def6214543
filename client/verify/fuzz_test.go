package verify_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
	"google.golang.org/protobuf/proto"

	"github.com/reins-dev/reins/client/verify"
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	"github.com/reins-dev/reins/internal/restjson"
)

// stored is a tree that the tlog package builds by itself.
type stored []tlog.Hash

func (s stored) ReadHashes(indexes []int64) (hashes []tlog.Hash, _ error) {
	for _, i := range indexes {
		hashes = append(hashes, s[i])
	}
	return hashes, nil
}

func treeOf(tb testing.TB, lines []string) (tree stored, root tlog.Hash) {
	for i, line := range lines {
		more, err := tlog.StoredHashes(int64(i), []byte(line), tree)
		require.NoError(tb, err)
		tree = append(tree, more...)
	}
	root, err := tlog.TreeHash(int64(len(lines)), tree)
	require.NoError(tb, err)
	return tree, root
}

// genuine is all that one key has ever signed.
type genuine struct {
	keys    verify.Keys
	at      verify.Checkpoint
	export  string
	receipt *auditv1.Receipt
}

func newGenuine(tb testing.TB) genuine {
	private, public, err := note.GenerateKey(bytes.NewReader(make([]byte, 32)), "test")
	require.NoError(tb, err)
	signer, err := note.NewSigner(private)
	require.NoError(tb, err)
	sign := func(text string) string {
		signed, err := note.Sign(&note.Note{Text: text}, signer)
		require.NoError(tb, err)
		return string(signed)
	}
	var lines []string
	for i, kind := range []string{"request.created", "token.created", "request.decided", "execution.begun", "execution.finished"} {
		lines = append(lines, fmt.Sprintf(`{"kind":%q,"seq":%d,"pendingId":"p","tool":"shell","actor":"ana","decision":"approve","input":{"sha256":"ab"},"inputSha256":"ab"}`, kind, i+1))
	}
	tree, root := treeOf(tb, lines)
	g := genuine{at: verify.Checkpoint{Origin: "reins/a/b/c", Size: int64(len(lines)), Root: root}, export: strings.Join(lines, "\n") + "\n"}
	g.receipt = &auditv1.Receipt{Format: verify.ReceiptFormat, Checkpoint: sign(g.at.Text())}
	for _, i := range []int64{0, 2, 3, 4} {
		proof, err := tlog.ProveRecord(g.at.Size, i, tree)
		require.NoError(tb, err)
		entry := &auditv1.ProvenEntry{Seq: i + 1, Line: lines[i]}
		for _, hash := range proof {
			entry.Proof = append(entry.Proof, hash[:])
		}
		g.receipt.Entries = append(g.receipt.Entries, entry)
	}
	g.receipt.Summary, err = verify.Summarize(g.receipt.GetEntries())
	require.NoError(tb, err)
	g.receipt.Contents = sign(verify.Contents(g.at, g.receipt))
	g.keys, err = verify.ParseKeys(public)
	require.NoError(tb, err)
	_, err = g.keys.Receipt(g.receipt)
	require.NoError(tb, err)
	return g
}

func FuzzOnlyTheGenuineExportHolds(f *testing.F) {
	g := newGenuine(f)
	f.Add(g.export)
	f.Add(strings.Replace(g.export, "ana", "eve", 1))
	f.Add(g.export + `{"kind":"later","seq":6,"at":""}`)
	f.Fuzz(func(t *testing.T, export string) {
		unproven, err := verify.Export(strings.NewReader(export), g.at)
		rest, begins := strings.CutPrefix(strings.TrimSuffix(export, "\n")+"\n", g.export)
		if err == nil {
			require.True(t, begins)
			require.EqualValues(t, strings.Count(rest, "\n"), unproven)
		}
		require.False(t, err != nil && begins && rest == "", "%v", err)
	})
}

func FuzzOnlyTheGenuineCheckpointHolds(f *testing.F) {
	g := newGenuine(f)
	f.Add(g.receipt.GetCheckpoint())
	f.Add(strings.Replace(g.receipt.GetCheckpoint(), "\n5\n", "\n4\n", 1))
	f.Add(g.receipt.GetContents())
	f.Fuzz(func(t *testing.T, signed string) {
		if at, err := g.keys.Checkpoint(signed); err == nil {
			require.Equal(t, g.at, at)
			require.True(t, strings.HasPrefix(strings.TrimSpace(signed), g.at.Text()+"\n"))
		}
	})
}

// The binary form lets the fuzzer drop and repeat whole fields, which is seldom valid JSON.
func FuzzOnlyTheGenuineReceiptHolds(f *testing.F) {
	g := newGenuine(f)
	for _, change := range []func(*auditv1.Receipt){
		func(*auditv1.Receipt) {},
		func(r *auditv1.Receipt) { r.Summary = nil },
		func(r *auditv1.Receipt) { r.Summary.DecidedBy = "eve" },
		func(r *auditv1.Receipt) { r.Entries[0].Line += " " },
		func(r *auditv1.Receipt) { r.Entries = r.Entries[:3] },
	} {
		receipt := proto.CloneOf(g.receipt)
		change(receipt)
		text, err := restjson.Marshal(receipt)
		require.NoError(f, err)
		binary, err := proto.Marshal(receipt)
		require.NoError(f, err)
		f.Add(text)
		f.Add(binary)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		receipt, err := verify.ParseReceipt(file)
		if err != nil {
			if receipt = new(auditv1.Receipt); (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(file, receipt) != nil {
				return
			}
		}
		if at, err := g.keys.Receipt(receipt); err == nil {
			require.Equal(t, g.at, at)
			claims := func(r *auditv1.Receipt) proto.Message {
				return &auditv1.Receipt{Entries: r.GetEntries(), Summary: r.GetSummary()}
			}
			require.True(t, proto.Equal(claims(g.receipt), claims(receipt)), "%v", receipt)
		}
	})
}

func FuzzATreeAgreesWithTlogAndExtendsOnlyItsPast(f *testing.F) {
	f.Add("a\nb\nc\nd\ne\nf\ng", uint8(2), uint16(0))
	f.Add("\n\n\n", uint8(3), uint16(40))
	f.Fuzz(func(t *testing.T, log string, older uint8, flip uint16) {
		lines := strings.Split(log, "\n")
		want, root := treeOf(t, lines)
		var tree verify.Tree
		var hashes []tlog.Hash
		var past []verify.Checkpoint
		for _, line := range lines {
			hashes = tree.Add([]byte(line), hashes)
			past = append(past, verify.Checkpoint{Size: tree.Size, Root: tree.Root()})
		}
		require.Equal(t, root, tree.Root())
		require.Equal(t, want, stored(hashes))

		now, then := past[len(past)-1], past[int(older)%len(past)]
		proved, err := tlog.ProveTree(now.Size, then.Size, want)
		require.NoError(t, err)
		var proof [][]byte
		for _, hash := range proved {
			proof = append(proof, hash[:])
		}
		require.NoError(t, now.Extends(then, proof))
		parts := append([][]byte{then.Root[:], now.Root[:]}, proof...)
		parts[int(flip>>8)%len(parts)][flip&31] ^= 1 << (flip >> 5 & 7)
		require.Error(t, now.Extends(then, proof))
	})
}
