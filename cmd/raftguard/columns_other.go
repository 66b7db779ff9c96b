//go:build !linux && !darwin

package main

import "os"

func columns(*os.File) int { return 80 }
