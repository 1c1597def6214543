package auth

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

func TestEveryRPCHasOneKindOfRule(t *testing.T) {
	declared := map[string]bool{}
	protoregistry.GlobalFiles.RangeFiles(func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				declared["/"+string(service.FullName())+"/"+string(service.Methods().Get(j).Name())] = true
			}
		}
		return true
	})
	for method := range declared {
		if strings.HasPrefix(method, "/reins.") {
			_, ruled := rules[method]
			assert.True(t, ruled, "%s needs a line in rules.go", method)
		}
	}
	for method, rule := range rules {
		assert.True(t, declared[method] || strings.HasPrefix(method, "/grpc."), "no proto declares %s", method)
		kinds := 0
		for _, is := range []bool{rule.open, rule.root, len(rule.scopes) > 0, len(rule.services) > 0} {
			if is {
				kinds++
			}
		}
		assert.Equal(t, 1, kinds, "%s must be open, or for the first token, scopes or services", method)
		assert.Subset(t, Scopes(), rule.scopes, method)
	}
}
