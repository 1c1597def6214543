package client

import (
	"context"
	"iter"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Page is the reply of a listing RPC.
type Page[Item any] interface {
	GetItems() []Item
	GetNext() string
}

// Resumable is the request of a listing or a feed.
type Resumable interface {
	proto.Message
	GetCursor() string
}

// All yields every item of a listing, and fetches each page when it is reached. An error is the last thing it yields.
//
//	for action, err := range client.All(ctx, reins.Inbox.ListPending, &supervisev1.ListPendingRequest{}) {
func All[Request Resumable, Reply Page[Item], Item any](ctx context.Context, list func(context.Context, Request, ...grpc.CallOption) (Reply, error), request Request) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for next := request; ; {
			page, err := list(ctx, next)
			if err != nil {
				var none Item
				yield(none, err)
				return
			}
			for _, item := range page.GetItems() {
				if !yield(item, nil) {
					return
				}
			}
			if page.GetNext() == "" {
				return
			}
			next = resumed(request, page.GetNext())
		}
	}
}

// resumed returns a copy of the request with another cursor.
func resumed[Request Resumable](request Request, cursor string) Request {
	request = proto.CloneOf(request)
	fields := request.ProtoReflect()
	fields.Set(fields.Descriptor().Fields().ByName("cursor"), protoreflect.ValueOfString(cursor))
	return request
}
