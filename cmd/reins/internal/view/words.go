package view

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"regexp"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// Enum names a value as REST does, and is empty for the unspecified one.
func Enum(value protoreflect.Enum) string {
	values := value.Descriptor().Values()
	named := values.ByNumber(value.Number())
	if named == nil || value.Number() == 0 {
		return ""
	}
	prefix := strings.TrimSuffix(string(values.ByNumber(0).Name()), "UNSPECIFIED")
	return strings.ToLower(strings.TrimPrefix(string(named.Name()), prefix))
}

// Time is a moment in the local zone, or nothing.
func Time(at *timestamppb.Timestamp) string {
	if at == nil {
		return ""
	}
	return at.AsTime().Local().Format(time.DateTime)
}

// Age is how long ago a moment was, in its largest unit.
func Age(at *timestamppb.Timestamp) string { return Span(time.Since(at.AsTime())) }

// Span is a length of time in its largest unit.
func Span(length time.Duration) string {
	switch age := max(length, 0); {
	case age < time.Minute:
		return fmt.Sprintf("%ds", age/time.Second)
	case age < time.Hour:
		return fmt.Sprintf("%dm", age/time.Minute)
	case age < 48*time.Hour:
		return fmt.Sprintf("%dh", age/time.Hour)
	default:
		return fmt.Sprintf("%dd", age/(24*time.Hour))
	}
}

// Shell writes arguments as a POSIX shell would read them back.
func Shell(args ...string) string {
	bare := regexp.MustCompile(`^[\w@%+=:,./-]+$`)
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = arg
		if !bare.MatchString(arg) || i == 0 && strings.Contains(arg, "=") {
			words[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// Indent spreads JSON over lines, and leaves its numbers and key order as they are.
func Indent(text string) string {
	value := jsontext.Value(text)
	if err := value.Indent(jsontext.WithIndent("  ")); err != nil {
		return text
	}
	return string(value)
}

type member struct {
	name  string
	value jsontext.Value
}

// members returns an object's members in order, and nothing for any other value.
func members(text string) []member {
	decoder := jsontext.NewDecoder(strings.NewReader(text))
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '{' {
		return nil
	}
	var all []member
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil
		}
		name := token.String()
		value, err := decoder.ReadValue()
		if err != nil {
			return nil
		}
		all = append(all, member{name, value.Clone()})
	}
	return all
}

func asString(value jsontext.Value) (text string, ok bool) {
	ok = value.Kind() == '"' && json.Unmarshal(value, &text) == nil
	return text, ok
}

func asStrings(value jsontext.Value) (texts []string, ok bool) {
	var items []jsontext.Value
	if json.Unmarshal(value, &items) != nil {
		return nil, false
	}
	for _, item := range items {
		text, ok := asString(item)
		if !ok {
			return nil, false
		}
		texts = append(texts, text)
	}
	return texts, len(texts) > 0
}
