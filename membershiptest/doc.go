// Package membershiptest helps to test code that decides on, or makes, membership changes.
package membershiptest
