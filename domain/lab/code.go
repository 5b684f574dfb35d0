package lab

// Symbol names a piece of this module's code.
type Symbol struct {
	Dir  string // of its package, from the module's root
	Name string // a function, Type.Method, or a script as lua/NAME.lua
}
