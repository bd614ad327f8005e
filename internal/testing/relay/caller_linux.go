package relay

import (
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// socketQuery is a netlink header and an inet_diag_req_v2, which asks the kernel about one socket. See sock_diag(7).
type socketQuery struct {
	Header                          unix.NlMsghdr
	Family, Protocol, Extensions, _ uint8
	States                          uint32
	SourcePort, TargetPort          [2]byte
	Source, Target                  [16]byte
	Interface                       uint32
	Cookie                          [2]uint32
}

const (
	// all stands for every state, and for no cookie.
	all = ^uint32(0)
	// inodeAt is the place of idiag_inode in the kernel's answer.
	inodeAt    = unix.SizeofNlMsghdr + 68
	answerSize = 1024
)

// socketName returns the name by which /proc shows the socket from one address to another, or "" if there is none.
// /proc/net/tcp has it too, but takes too long to read on a busy machine.
func socketName(from, to *net.TCPAddr) string {
	query := socketQuery{Family: unix.AF_INET, Protocol: unix.IPPROTO_TCP, States: all, Cookie: [2]uint32{all, all}}
	query.Header = unix.NlMsghdr{Len: uint32(binary.Size(query)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	binary.BigEndian.PutUint16(query.SourcePort[:], uint16(from.Port))
	binary.BigEndian.PutUint16(query.TargetPort[:], uint16(to.Port))
	copy(query.Source[:], from.IP.To4())
	copy(query.Target[:], to.IP.To4())

	answer, err := askKernel(query)
	if err != nil {
		panic(fmt.Sprint("relay: cannot ask the kernel who has a socket: ", err))
	}
	// For a socket that is gone, the kernel answers with an error message.
	if binary.NativeEndian.Uint16(answer[4:]) != unix.SOCK_DIAG_BY_FAMILY {
		return ""
	}
	return fmt.Sprintf("socket:[%d]", binary.NativeEndian.Uint32(answer[inodeAt:]))
}

func askKernel(query socketQuery) ([]byte, error) {
	descriptor, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	kernel := os.NewFile(uintptr(descriptor), "sock_diag")
	defer kernel.Close()

	if err := binary.Write(kernel, binary.NativeEndian, query); err != nil {
		return nil, err
	}
	answer := make([]byte, answerSize)
	_, err = kernel.Read(answer)
	return answer, err
}

// hasSocket reports whether a process that works in a folder has a socket.
func hasSocket(folder, socket string) bool {
	// Processes end and descriptors close at any time, so the errors here mean only that there is no match.
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		if cwd, _ := os.Readlink(filepath.Join(process, "cwd")); cwd != folder {
			continue
		}
		descriptors, _ := os.ReadDir(filepath.Join(process, "fd"))
		for _, descriptor := range descriptors {
			if target, _ := os.Readlink(filepath.Join(process, "fd", descriptor.Name())); target == socket {
				return true
			}
		}
	}
	return false
}
