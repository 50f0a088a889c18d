package main

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

const barWidth = 30

// A screen shows progress: on a terminal one line that is redrawn beneath the
// notes, and anywhere else a line a second. It is safe for concurrent use.
type screen struct {
	w        io.Writer
	terminal bool

	mu  sync.Mutex
	bar string // what the terminal's last line holds
}

func (s *screen) interval() time.Duration {
	if s.terminal {
		return 100 * time.Millisecond
	}
	return time.Second
}

func (s *screen) note(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprint(s.w, s.eraser(), fmt.Sprintf(format, args...), "\n", s.bar)
}

func (s *screen) progress(settled, total, retries int, took time.Duration) {
	filled := barWidth
	if total > 0 {
		filled = barWidth * settled / total
	}
	bar := fmt.Sprintf("[%-*s] %d/%d  retries %d  %v", barWidth, strings.Repeat("#", filled), settled, total, retries, took.Round(time.Second))
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.terminal {
		fmt.Fprintln(s.w, bar)
		return
	}
	fmt.Fprint(s.w, s.eraser(), bar)
	s.bar = bar
}

// end leaves the cursor on a new line.
func (s *screen) end() {
	if s.terminal {
		fmt.Fprintln(s.w)
	}
}

// eraser blanks the bar with spaces, since not every console knows escape codes.
func (s *screen) eraser() string {
	if s.bar == "" {
		return ""
	}
	return "\r" + strings.Repeat(" ", len(s.bar)) + "\r"
}
