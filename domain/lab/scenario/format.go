package scenario

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"fmt"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/jobsafety/jobsafety/domain/input"
)

// Format is a file that Parse reads back as s. It leaves out defaults.
func (s *Scenario) Format() string {
	file := mapping(
		setting{"name", s.Name, ""}, setting{"title", s.Title, s.Name}, setting{"story", s.Story, ""},
		setting{"safeguard", input.Join(s.Without, ", "), ""}, setting{"first-token", TokenText(s.FirstToken), "1"},
		setting{"seed", fmt.Sprint(s.Seed), "1"}, setting{"resource", s.Resource, ""},
		setting{"revision", fmt.Sprint(s.Revision), "1"}, setting{"home", s.Home, defaultHome},
		setting{"region-epoch", fmt.Sprint(s.RegionEpoch), "1"}, setting{"provider", string(s.Provider), string(CarefulProvider)},
	)
	workers := mapping()
	for _, w := range s.Workers {
		workers.Content = append(workers.Content, scalar(w.Name), onOneLine(mapping(
			setting{"job", w.Job, defaultJob}, setting{"key", w.Key, defaultKey(w.Name)}, setting{"resource", w.Resource, s.Resource},
			setting{"region", w.Region, s.Home}, setting{"version", strconv.Itoa(w.Version), "1"},
			setting{"write", w.Write.String(), ""}, setting{"effect", w.Effect, ""},
		)))
	}
	moves := &yaml.Node{Kind: yaml.SequenceNode}
	for _, m := range s.Moves {
		item := scalar(m.String())
		if m.Caption != "" {
			item = mapping(setting{m.String(), m.Caption, ""})
		}
		moves.Content = append(moves.Content, item)
	}
	file.Content = append(file.Content, scalar("workers"), workers, scalar("moves"), moves)

	var bounds []setting
	for _, name := range BoundNames() {
		bounds = append(bounds, setting{name, s.Bounds.Text(name), defaultBounds.Text(name)})
	}
	if changed := mapping(bounds...); changed.Content != nil {
		file.Content = append(file.Content, scalar("explore"), onOneLine(changed))
	}
	text, _ := yaml.Dump(file, yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1)) // any tree of valid text can be encoded
	return string(text)
}

// String is the write as a script spells it.
func (w Write) String() string {
	if w.Kind == Add || w.Kind == Set {
		return fmt.Sprintf("%s %d", w.Kind, w.Amount)
	}
	return string(w.Kind)
}

type setting struct{ name, value, byDefault string }

// mapping holds the settings that differ from their defaults.
func mapping(settings ...setting) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	for _, s := range settings {
		if s.value != "" && s.value != s.byDefault {
			node.Content = append(node.Content, scalar(s.name), scalar(s.value))
		}
	}
	return node
}

func onOneLine(node *yaml.Node) *yaml.Node {
	node.Style = yaml.FlowStyle
	return node
}

// scalar is a number if the text is one, and otherwise a string, which the encoder quotes where it must.
func scalar(text string) *yaml.Node {
	if _, err := strconv.Atoi(text); err == nil {
		return &yaml.Node{Kind: yaml.ScalarNode, Value: text}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

// Pack is the scenario in a form that fits a link, so that a pasted one needs no storage.
func (s *Scenario) Pack() string {
	var packed bytes.Buffer
	writer, _ := flate.NewWriter(&packed, flate.BestCompression)
	_, _ = io.WriteString(writer, s.Format()) // a bytes.Buffer cannot fail
	_ = writer.Close()
	return base64.RawURLEncoding.EncodeToString(packed.Bytes())
}

// Unpack reverses Pack. It inflates no more than a file may have.
func Unpack(packed string) (*Scenario, error) {
	inflating := flate.NewReader(base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(packed)))
	data, err := io.ReadAll(io.LimitReader(inflating, MaxFileSize+1))
	if err != nil {
		return nil, input.Error("the scenario in this link is damaged; the link may have been cut short")
	}
	s, err := Parse("the link's scenario", data)
	if err != nil {
		return nil, err
	}
	s.Packed = packed
	return s, nil
}
