package alarm_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steady-go/steady/internal/alarm"
)

// A sleeper waits for a time as a listener must: rung early, it sets the alarm again.
type sleeper struct {
	mu    sync.Mutex
	alarm *alarm.Alarm
	until time.Time
	woken chan struct{}
}

func start(d time.Duration) *sleeper {
	now := time.Now()
	s := &sleeper{until: now.Add(d), woken: make(chan struct{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.alarm = alarm.New(s, now, d)
	return s
}

func (s *sleeper) Ring(a *alarm.Alarm) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch now := time.Now(); {
	case a != s.alarm:
	case now.Before(s.until):
		a.Set(now, s.until.Sub(now))
	default:
		s.alarm = nil
		a.Release()
		close(s.woken)
	}
}

func (s *sleeper) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.alarm != nil {
		s.alarm.Release()
		s.alarm = nil
	}
}

// Alarms are recycled only on the real clock, so this test cannot run in a bubble.
// It asks only that each rings at all, and before an earlier user's time.
func TestRecycledAlarmRingsWhateverItWasLeftSetTo(t *testing.T) {
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for i := range 50 {
				start([]time.Duration{time.Hour, 0, 100 * time.Microsecond}[i%3]).stop()
				select {
				case <-start(time.Millisecond).woken:
				case <-time.After(4 * time.Second):
					t.Error("an alarm did not ring")
					return
				}
			}
		})
	}
	wg.Wait()
}

func TestAlarmsDoNotCrossIntoOrOutOfABubble(t *testing.T) {
	for range 20 {
		start(time.Hour).stop()
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			start(time.Second).stop()
			<-start(time.Minute).woken
			if took := time.Since(began); took != time.Minute {
				t.Errorf("rang after %v", took)
			}
		})
	}
}

func TestAlarmCountsFromTheReadingThatItIsGiven(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		s := &sleeper{until: began.Add(5 * time.Second), woken: make(chan struct{})}
		time.Sleep(4 * time.Second)
		s.mu.Lock()
		s.alarm = alarm.New(s, began, 5*time.Second)
		s.mu.Unlock()
		<-s.woken
		if took := time.Since(began); took != 5*time.Second {
			t.Errorf("rang after %v", took)
		}
	})
}

func TestAlarmThatWasCarriedIntoABubbleIsNotRecycled(t *testing.T) {
	for range 20 {
		s := start(time.Hour)
		synctest.Test(t, func(*testing.T) {
			s.alarm.Set(time.Now(), time.Hour)
			s.stop()
		})
		select {
		case <-start(time.Millisecond).woken:
		case <-time.After(4 * time.Second):
			t.Fatal("an alarm did not ring")
		}
	}
}
