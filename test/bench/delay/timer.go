package main

import (
	"log"
	"os"
	"syscall"
	"time"
	"unsafe"
)

const clockMonotonic = 1

// A Linux timerfd. An idle Go program waits in whole milliseconds, so time.Sleep would turn 1.5 ms into more than 2.
type timer struct {
	*os.File
	fd uintptr
}

func newTimer() timer {
	fd, _, errno := syscall.RawSyscall(syscall.SYS_TIMERFD_CREATE, clockMonotonic, syscall.O_NONBLOCK, 0)
	if errno != 0 {
		log.Fatal(errno)
	}
	return timer{os.NewFile(fd, "timer"), fd}
}

func (t timer) sleepUntil(due time.Time) {
	left := time.Until(due)
	if left <= 0 {
		return
	}
	setting := struct{ interval, value syscall.Timespec }{value: syscall.NsecToTimespec(left.Nanoseconds())}
	_, _, errno := syscall.RawSyscall6(syscall.SYS_TIMERFD_SETTIME, t.fd, 0, uintptr(unsafe.Pointer(&setting)), 0, 0, 0)
	if errno != 0 {
		log.Fatal(errno)
	}
	var expirations [8]byte
	if _, err := t.Read(expirations[:]); err != nil {
		log.Fatal(err)
	}
}
