// Package repo has tests of the repository itself: its layers, its module's
// floors, and its manual.
package repo
