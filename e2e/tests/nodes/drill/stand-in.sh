#!/bin/sh
# Behaves as train.py does under torchrun, with nothing but busybox.

ATTEMPT=${JOBSET_ATTEMPT:-$ATTEMPT}

order() { [ "$ATTEMPT" != 0 ] || cat /drill/order; }
# A kubelet whose disk is quite full cannot even evict.
room() { df -m /scratch | awk 'END { print $4 - 6 }'; }
answers() { timeout 30 wget -qO /dev/null "http://$1:8080/alive"; }

# Built-ins only: a SIGTERM to the process group could end a child, and leave half a line.
log() {
    read -r now _ </proc/uptime
    echo "$now $ATTEMPT $RANK $1 $step $state" >>/drill/log
}

# A barrier: leaves the text $2 for the other ranks, and waits for theirs.
meet() {
    echo "$2" >"/drill/$1-$ATTEMPT-$RANK"
    for rank in 0 1 2; do
        until [ -s "/drill/$1-$ATTEMPT-$rank" ]; do sleep 0.2; done
    done
}

# The test learns of a checkpoint from the log, so no SIGTERM may come between the two.
save() (
    trap '' TERM
    echo "$step $state" >"/drill/checkpoint-$ATTEMPT-$RANK"
    mv "/drill/checkpoint-$ATTEMPT-$RANK" /drill/checkpoint
    log saved
)

# A launcher exits with 1 whatever its worker did, and only its output tells.
fail() {
    echo "  exitcode  : $1 (pid: 7)"
    exit 1
}

if [ "$RANK" = 1 ]; then trap 'told_to_stop=yes' TERM; else trap 'exit 1' TERM; fi
touch /tmp/alive
httpd -f -p 8080 -h /tmp &
server=$!
until answers 127.0.0.1; do sleep 0.1; done
meet address "$(hostname -i)"

step=0 state=1
[ ! -e /drill/checkpoint ] || read -r step state </drill/checkpoint
log resumed
# As in an all-reduce, no rank finishes a step, and so saves, before all have loaded the checkpoint.
meet loaded "$step"

until [ "${told_to_stop:-}" ]; do
    case $RANK:$(order) in
    1:crash) fail 1 ;;
    1:exit-42) fail 42 ;;
    # On a busy node the SIGTERM can come after the peers have gone, so rank 1 must not be calling them.
    1:await-sigterm) sleep 0.1; continue ;;
    1:fill-disk) [ -e /scratch/full ] || dd if=/dev/zero of=/scratch/full bs=1M count="$(room)" ;;
    esac
    for rank in 0 1 2; do
        if [ "$rank" != "$RANK" ] && ! answers "$(cat "/drill/address-$ATTEMPT-$rank")"; then
            # The supervisor sends SIGTERM to the whole process group, wget included.
            [ -z "${told_to_stop:-}" ] || break 2
            [ "$(order)" != crash ] || sleep 3
            fail 1
        fi
    done
    step=$((step + 1)) state=$((state * 31 % 1000003))
    if [ "$RANK" = 0 ]; then
        log stepped
        [ $((step % 5)) != 0 ] || save
    fi
    sleep 0.3
done

# The peers crash as soon as this rank leaves, long before it has ended.
kill "$server" 2>/dev/null
sleep 8
save
exit 1
