// Runs a snippet from Go, through cgo. Run with: go run hello.go
package main

// #cgo pkg-config: libsandbox
// #include <sandbox/sandbox.h>
// #include <stdlib.h>
import "C"

import (
	"errors"
	"fmt"
	"log"
	"runtime"
	"unsafe"
)

// run gives the program's stdout. A program that fails is not an error.
func run(language, code string) (string, error) {
	// sbx_last_error belongs to a thread, and a goroutine may change threads between two calls.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	cLanguage, cCode := C.CString(language), C.CString(code)
	defer C.free(unsafe.Pointer(cLanguage))
	defer C.free(unsafe.Pointer(cCode))

	var box *C.sbx_t
	defer func() { C.sbx_destroy(box) }()
	if C.sbx_create(nil, &box) < 0 || C.sbx_run(box, cLanguage, cCode) < 0 {
		return "", errors.New(C.GoString(C.sbx_last_error()))
	}

	var size C.size_t
	text := C.sbx_result_stdout(C.sbx_result(box), &size)
	return C.GoStringN(text, C.int(size)), nil
}

func main() {
	stdout, err := run("python", "print(6 * 7)")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(stdout)
}
