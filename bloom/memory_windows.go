package bloom

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

// mapRegion commits the region, so Windows refuses one that it could not back.
func mapRegion(size int) ([]byte, error) {
	address, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), size), nil
}

// unmapRegion can fail only for a region that mapRegion did not return.
func unmapRegion(region []byte) {
	_ = windows.VirtualFree(uintptr(unsafe.Pointer(&region[0])), 0, windows.MEM_RELEASE)
}
