package console

// Private is a job's error or a provider's reply. Either may quote a customer's data or a
// secret, so only operators read it. It is not a string, so that no page can print it by mistake.
type Private struct{ text string }

// Scan takes a text column. NULL is no text.
func (p *Private) Scan(value any) error {
	p.text, _ = value.(string)
	return nil
}

// Empty reports whether there is no text, which anyone may know.
func (p Private) Empty() bool { return p.text == "" }

// ForOperator returns the text. The caller must have checked who is reading.
func (p Private) ForOperator() string { return p.text }

// String keeps the text out of anything that is formatted.
func (Private) String() string { return "(for operators)" }
