package verify

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"golang.org/x/mod/sumdb/tlog"
)

// longestLine is well above any entry, and bounds the memory that a check takes.
const longestLine = 32 << 20

// Export checks that an export begins with exactly the entries that a checkpoint covers, in constant memory.
// It returns how many lines follow them, of which the checkpoint proves nothing.
func Export(export io.Reader, against Checkpoint) (unproven int64, _ error) {
	lines := bufio.NewScanner(export)
	lines.Buffer(make([]byte, 256<<10), longestLine)
	lines.Split(splitAtLineFeed)
	var tree Tree
	var stored []tlog.Hash
	var count int64
	for lines.Scan() {
		count++
		if err := checkPlace(lines.Bytes(), count); err != nil {
			return 0, err
		}
		if count <= against.Size {
			stored = tree.Add(lines.Bytes(), stored[:0])
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return 0, fmt.Errorf("line %d is too long to be an entry", count+1)
	case err != nil:
		return 0, err
	case count < against.Size:
		return 0, fmt.Errorf("the export is cut short: it has %d entries, and the checkpoint covers %d", count, against.Size)
	case tree.Root() != against.Root:
		return 0, fmt.Errorf("the first %d entries hash to %s, and the checkpoint has %s: an entry was changed, or this is not the log %s",
			against.Size, tree.Root(), against.Root, against.Origin)
	}
	return count - against.Size, nil
}

// splitAtLineFeed keeps carriage returns, which bufio.ScanLines would hide.
func splitAtLineFeed(data []byte, atEOF bool) (advance int, line []byte, _ error) {
	if end := bytes.IndexByte(data, '\n'); end >= 0 {
		return end + 1, data[:end], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

// checkPlace only makes for a better message: the root alone would catch all of this.
func checkPlace(line []byte, number int64) error {
	_, rest, _ := bytes.Cut(line, []byte(`,"seq":`))
	digits, _, _ := bytes.Cut(rest, []byte(","))
	switch seq, err := strconv.ParseInt(string(digits), 10, 64); {
	case bytes.HasSuffix(line, []byte("\r")):
		return fmt.Errorf("line %d ends in a carriage return: the export's line ends were changed, and must be line feeds", number)
	case len(bytes.TrimSpace(line)) == 0:
		return fmt.Errorf("line %d is blank, and an export has no blank lines", number)
	case err != nil || !bytes.HasPrefix(line, []byte("{")) || !bytes.HasSuffix(line, []byte("}")):
		return fmt.Errorf("line %d is not a whole entry as it was exported", number)
	case seq > number:
		return fmt.Errorf("line %d holds entry %d: entry %d was dropped or moved", number, seq, number)
	case seq < number:
		return fmt.Errorf("line %d holds entry %d: it was repeated or moved", number, seq)
	}
	return nil
}
