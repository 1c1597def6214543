package view

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	"github.com/reins-dev/reins/internal/restjson"
	"github.com/reins-dev/reins/internal/safetext"
)

// Sheet writes audit entries as CSV.
type Sheet struct{ rows *csv.Writer }

// NewSheet writes the header.
func NewSheet(out io.Writer) (Sheet, error) {
	s := Sheet{csv.NewWriter(out)}
	return s, s.write(strings.Fields("seq at kind recordedBy actor agent session turnId pendingId callId detail entry"))
}

// Entry writes one row.
func (s Sheet) Entry(entry *auditv1.Entry) error {
	line, err := restjson.Marshal(entry)
	if err != nil {
		return err
	}
	row := []string{strconv.FormatInt(entry.GetSeq(), 10), entry.GetAt().AsTime().Format(time.RFC3339Nano), Kind(entry)}
	for _, text := range []string{
		entry.GetRecorded().GetBy(), entry.GetActor(), entry.GetAgent(), entry.GetSession(), entry.GetTurnId(), entry.GetPendingId(), entry.GetCallId(), Detail(entry),
	} {
		row = append(row, cell(text))
	}
	// A semicolon in JSON is inside a string, where its escape means the same.
	return s.write(append(row, strings.ReplaceAll(safetext.JSON(string(line)), ";", `\u003b`)))
}

func (s Sheet) write(row []string) error { return s.rows.WriteAll([][]string{row}) }

// cell keeps a spreadsheet from reading text as a formula or a number, by an apostrophe before whatever does not start
// with a letter. That goes after each semicolon too, where spreadsheets in many languages begin a new cell.
func cell(text string) string {
	parts := strings.Split(safetext.Line(text), ";")
	for i, part := range parts {
		if first, _ := utf8.DecodeRuneInString(part); part != "" && !unicode.IsLetter(first) {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
