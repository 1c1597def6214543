package runtime

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	"github.com/reins-dev/reins/internal/limits"
)

// pageRequest selects a page of a list.
type pageRequest interface {
	GetLimit() uint32
	GetCursor() string
}

// page reads one row more than a page holds, to learn whether there is a next page, and describes rows until the
// page is full by count or by bytes.
func page[Row any, Item proto.Message](
	request pageRequest, cursorOf func(Row) string, read func(after string, most int) ([]Row, error), describe func(Row) (Item, error),
) (items []Item, next string, err error) {
	size, err := limits.PageSize(request.GetLimit())
	if err := cmp.Or(err, limits.OptionalName("cursor", request.GetCursor())); err != nil {
		return nil, "", err
	}
	rows, err := read(request.GetCursor(), size+1)
	if err != nil {
		return nil, "", err
	}
	bytes := 0
	for i, row := range rows {
		if i == size || bytes > limits.PageBytes {
			return items, cursorOf(rows[i-1]), nil
		}
		item, err := describe(row)
		if err != nil {
			return nil, "", err
		}
		items, bytes = append(items, item), bytes+proto.Size(item)
	}
	return items, "", nil
}
