package layout

// Section is one part of the main navigation. The zero Section is none.
type Section struct{ Number, Path, Label string }

// The sections.
var (
	ProblemSection      = Section{"01", "/problem", "Problem"}
	DesignSection       = Section{"02", "/design", "Design"}
	ArchitectureSection = Section{"03", "/architecture", "Architecture"}
	FlowSection         = Section{"04", "/flow", "Scenarios"}
	SourceSection       = Section{"05", "/source", "Source"}
	RunSection          = Section{"06", "/run", "Run it"}
	BoundariesSection   = Section{"07", "/boundaries", "Boundaries"}
	GlossarySection     = Section{"", "/glossary", "Glossary"}
	CheckSection        = Section{"", "/check", "Check"}
	DrillSection        = Section{"", "/unsafe/drill", "Drill"}
	ConsoleSection      = Section{"", "/console", "Console"}
)

// NumberedSections are in the order of reading.
func NumberedSections() []Section {
	return []Section{ProblemSection, DesignSection, ArchitectureSection, FlowSection, SourceSection, RunSection, BoundariesSection}
}
