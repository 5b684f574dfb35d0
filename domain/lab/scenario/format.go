package scenario

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/jobsafety/jobsafety/domain/input"
)

// Format is a file that Parse reads back as s. It leaves out defaults.
func (s *Scenario) Format() string {
	var f strings.Builder
	for _, line := range settings(
		setting{"name", s.Name, ""}, setting{"title", s.Title, s.Name}, setting{"story", s.Story, ""},
		setting{"safeguard", input.Join(s.Without, ", "), ""}, setting{"first-token", TokenText(s.FirstToken), "1"},
		setting{"seed", fmt.Sprint(s.Seed), "1"}, setting{"resource", s.Resource, ""},
		setting{"revision", fmt.Sprint(s.Revision), "1"}, setting{"home", s.Home, defaultHome},
		setting{"region-epoch", fmt.Sprint(s.RegionEpoch), "1"}, setting{"provider", string(s.Provider), string(CarefulProvider)},
	) {
		fmt.Fprintln(&f, line)
	}
	fmt.Fprintln(&f, "workers:")
	for _, w := range s.Workers {
		fmt.Fprintf(&f, "  %s: {%s}\n", scalar(w.Name), strings.Join(settings(
			setting{"job", w.Job, defaultJob}, setting{"key", w.Key, defaultKey(w.Name)}, setting{"resource", w.Resource, s.Resource},
			setting{"region", w.Region, s.Home}, setting{"version", strconv.Itoa(w.Version), "1"},
			setting{"write", w.Write.String(), ""}, setting{"effect", w.Effect, ""},
		), ", "))
	}
	fmt.Fprintln(&f, "moves:")
	for _, m := range s.Moves {
		if m.Caption == "" {
			fmt.Fprintf(&f, "  - %s\n", scalar(m.String()))
		} else {
			fmt.Fprintf(&f, "  - %s: %s\n", scalar(m.String()), scalar(m.Caption))
		}
	}
	var bounds []setting
	for _, name := range BoundNames() {
		bounds = append(bounds, setting{name, s.Bounds.Text(name), defaultBounds.Text(name)})
	}
	if changed := settings(bounds...); changed != nil {
		fmt.Fprintf(&f, "explore: {%s}\n", strings.Join(changed, ", "))
	}
	return f.String()
}

// String is the write as a script spells it.
func (w Write) String() string {
	if w.Kind == Add || w.Kind == Set {
		return fmt.Sprintf("%s %d", w.Kind, w.Amount)
	}
	return string(w.Kind)
}

type setting struct{ name, value, byDefault string }

func settings(all ...setting) (lines []string) {
	for _, s := range all {
		if s.value != "" && s.value != s.byDefault {
			lines = append(lines, s.name+": "+scalar(s.value))
		}
	}
	return lines
}

var plainScalar = regexp.MustCompile(`^[\pL\pN][\pL\pN _./'+-]*$`)

func scalar(text string) string {
	if plainScalar.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(text) // YAML's escapes include Go's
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
