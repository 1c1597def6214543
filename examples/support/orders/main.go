// Command orders is a small shop's MCP server, for the support example. It keeps its one order in memory.
package main

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type order struct {
	Item     string `json:"item"`
	Paid     int    `json:"paidCents"`
	Refunded int    `json:"refundedCents"`
}

type query struct {
	Order int `json:"order"`
}

type refund struct {
	Order int `json:"order"`
	Cents int `json:"cents"`
}

type shop struct {
	mu     sync.Mutex
	orders map[int]order
}

func (s *shop) lookUp(_ context.Context, _ *mcp.CallToolRequest, in query) (*mcp.CallToolResult, order, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, known := s.orders[in.Order]
	if !known {
		return nil, found, fmt.Errorf("there is no order %d", in.Order)
	}
	return nil, found, nil
}

func (s *shop) refund(_ context.Context, _ *mcp.CallToolRequest, in refund) (*mcp.CallToolResult, order, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.orders[in.Order]
	if left := found.Paid - found.Refunded; in.Cents < 1 || in.Cents > left {
		return nil, found, fmt.Errorf("order %d has %d cents left to refund", in.Order, left)
	}
	found.Refunded += in.Cents
	s.orders[in.Order] = found
	return nil, found, nil
}

func main() {
	s := &shop{orders: map[int]order{1042: {Item: "kettle", Paid: 4900}}}
	server := mcp.NewServer(&mcp.Implementation{Name: "orders", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "look_up", Description: "Get an order."}, s.lookUp)
	mcp.AddTool(server, &mcp.Tool{Name: "refund", Description: "Pay back part or all of an order."}, s.refund)
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}
