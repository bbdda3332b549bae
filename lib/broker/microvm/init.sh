#!/busybox sh
# shellcheck shell=sh
# PID 1 of a microVM. It runs twice, in the initramfs and then in the image's root, because the
# kernel gives no user namespace to a process in a chroot. What it prints is the user's error.
set -eu

# Its exit would be a panic, whose report would bury the cause.
stop() {
	echo "the guest has stopped"
	reboot -nf
}
trap stop EXIT

# Once there is a /proc, Debian's static busybox runs its own commands without a PATH.
if [ "${1:-}" != in-root ]; then
	/busybox mkdir -p /dev /proc /new
	/busybox mount -t proc proc /proc
	mount -t devtmpfs dev /dev
	for module in /modules/*; do insmod "$module"; done
	mount -t squashfs -o ro /dev/vda /new
	mount -t tmpfs -o mode=700 run /new/run
	cp /init /launcher /defaults /new/run
	mount -o move /dev /new/dev
	mount -o move /proc /new/proc
	exec /busybox switch_root /new /bin/busybox sh /run/init in-root
fi

mount -t sysfs sysfs /sys
mount -t cgroup2 -o nsdelegate cgroup /sys/fs/cgroup
echo +memory +pids +cpu >/sys/fs/cgroup/cgroup.subtree_control

# A VM that waits for its job reads Python in meanwhile. A job that is there already goes first.
/usr/bin/chrt --idle 0 /usr/bin/python3 -I -c '' >/dev/null 2>&1 &

# A port can be opened only once, and the launcher wants a socket, on fd 3.
exec 3<>"$(echo /dev/vport*p1)"
cat /run/defaults - <&3 | {
	/usr/bin/socat -b 32768 STDIO 'SYSTEM:exec /run/launcher 3<&0 </dev/null >/dev/null 2>&1' >&3 ||
		true
	stop
}
