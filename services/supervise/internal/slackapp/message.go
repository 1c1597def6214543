package slackapp

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"strings"
	"time"

	"github.com/slack-go/slack"

	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/question"
	"github.com/reins-dev/reins/internal/safetext"
)

const (
	approveButton = "approve"
	denyButton    = "deny"

	// maxPart keeps each piece of text, with the notice of its cut, within the 3,000 characters that Slack allows one.
	maxPart = 2800
	// Slack also refuses blocks of over about 13,000 characters in all, and a resolved request has two more pieces.
	maxResolvedPart = 1000
)

// page is a message made only of rich text's plain elements, in which Slack parses no mention, link or markup.
type page struct {
	elements []slack.RichTextElement
	resolved bool
}

func (p *page) say(format string, args ...any) {
	p.elements = append(p.elements, slack.NewRichTextSection(slack.NewRichTextSectionTextElement(p.fit(safetext.Line(fmt.Sprintf(format, args...)))+"\n", nil)))
}

// quote frames another's words, so that they cannot pass for Reins's own.
func (p *page) quote(label, visible string) {
	if visible == "" {
		return
	}
	p.elements = append(p.elements,
		slack.NewRichTextSection(slack.NewRichTextSectionTextElement(label, &slack.RichTextSectionTextStyle{Bold: true})),
		&slack.RichTextPreformatted{Type: slack.RTEPreformatted, Elements: []slack.RichTextSectionElement{slack.NewRichTextSectionTextElement(p.fit(visible), nil)}})
}

// send takes the summary that notifications show, which Slack does parse, and so holds no one's words but Reins's.
func (p *page) send(summary string, more ...slack.Block) slack.MsgOption {
	return slack.MsgOptionCompose(slack.MsgOptionText(summary, true), slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl(),
		slack.MsgOptionBlocks(append([]slack.Block{slack.NewRichTextBlock("", p.elements...)}, more...)...))
}

func (p *page) fit(text string) string {
	most := maxPart
	if p.resolved {
		most = maxResolvedPart
	}
	if len(text) <= most {
		return text
	}
	kept := strings.ToValidUTF8(text[:most], "")
	return fmt.Sprintf("%s\n[cut: %d more bytes are not shown]", kept, len(text)-len(kept))
}

func visibleText(text string) string { return strings.Join(safetext.Lines(text), "\n") }

func visibleJSON(text string) string {
	if value := jsontext.Value(text); len(text) <= maxPart && value.Indent(jsontext.WithIndent("  ")) == nil {
		if indented := safetext.JSON(string(value)); len(indented) <= maxPart {
			return indented
		}
	}
	return safetext.JSON(text)
}

// unapprovable says why a click could not stand for an informed approval, if it could not.
func unapprovable(action *supervisev1.PendingAction) string {
	call := action.GetAction()
	if len(visibleText(action.GetPrompt())) > maxPart || len(visibleJSON(call.GetInputJson())) > maxPart {
		return "This request is too long to show whole here, so it can be approved only in the inbox."
	}
	if question.Is(action) && !question.Proposed(action) && action.GetSchemaJson() != "" {
		if schema, err := exactjson.CompileSchema("schema", action.GetSchemaJson()); err != nil || schema.Validate("input", "true") != nil {
			return "This question needs an answer, which can be given only in the inbox."
		}
	}
	return ""
}

func message(action *supervisev1.PendingAction) slack.MsgOption {
	p, id := page{resolved: action.GetResolution() != nil}, action.GetId()
	p.quote("Agent", safetext.Line(action.GetAgent()))
	p.quote("Asks", visibleText(action.GetPrompt()))
	p.quote("Tool", safetext.Line(action.GetAction().GetTool()))
	p.quote("Input", visibleJSON(action.GetAction().GetInputJson()))
	if quorum := action.GetQuorum(); quorum > 1 {
		voters := make([]string, len(action.GetVotes()))
		for i, vote := range action.GetVotes() {
			voters[i] = vote.GetBy()
		}
		p.say("Approvals, %d of %d: %s", len(voters), quorum, cmp.Or(strings.Join(voters, ", "), "none yet"))
	}
	if resolution := action.GetResolution(); resolution != nil {
		p.say("%s: %s", id, outcome(resolution))
		p.quote("Note", visibleText(resolution.GetNote()))
		if resolution.GetEditedBy() == "" {
			p.quote("Approved with this input", visibleJSON(resolution.GetInputJson()))
		}
		return p.send(id + " is resolved")
	}
	if at := action.GetExpiresAt(); at != nil {
		p.say("Expires %s UTC", at.AsTime().Format(time.DateTime))
	}
	buttons := []slack.BlockElement{button(denyButton, "Deny", id, slack.StyleDanger)}
	if why := unapprovable(action); why != "" {
		p.say("%s", why)
	} else {
		buttons = []slack.BlockElement{button(approveButton, "Approve", id, slack.StylePrimary), buttons[0]}
	}
	p.say("reins inbox show %s", id)
	return p.send("An agent waits for a decision: "+id, slack.NewActionBlock("", buttons...))
}

func button(name, label, id string, style slack.Style) slack.BlockElement {
	return slack.NewButtonBlockElement(name, id, slack.NewTextBlockObject(slack.PlainTextType, label, false, false)).WithStyle(style)
}

func outcome(resolution *supervisev1.Resolution) string {
	switch {
	case resolution.GetReason() == supervisev1.Reason_REASON_EXPIRED:
		return "expired, and will not run"
	case resolution.GetSupersededBy() != "":
		return "edited by " + resolution.GetBy() + ", and replaced by " + resolution.GetSupersededBy()
	case resolution.GetDecision() == supervisev1.DecisionKind_DECISION_KIND_APPROVE:
		return "approved by " + resolution.GetBy()
	case resolution.GetDecision() == supervisev1.DecisionKind_DECISION_KIND_REJECT:
		return "denied by " + resolution.GetBy()
	}
	return "retired (" + strings.ToLower(strings.TrimPrefix(resolution.GetReason().String(), "REASON_")) + ")"
}

func nudge(id string, escalatedTo *supervisev1.Answerers) slack.MsgOption {
	var p page
	p.say("%s still waits for a decision.", id)
	p.quote("Escalated to", safetext.Line(escalatedTo.GetUser()+escalatedTo.GetPolicy()))
	return p.send(id + " still waits for a decision")
}

func refusal(why string) slack.MsgOption {
	var p page
	p.quote("Your click decided nothing", safetext.Line(why))
	return p.send("Your click decided nothing")
}
