#!/bin/sh
# Starts coturn with ./turnserver.conf, so that it relays to Voxline's media ports and nowhere else.
# This is for a container with a network of its own: on the host's, it would cut off all other UDP.
set -eu

# coturn can allow a peer's address, but not only some of its ports.
nft -f - <<END
table inet relay {
    chain output {
        type filter hook output priority 0;
        udp sport 3478 accept
        ip daddr $OWN_IP udp dport $UDP_PORT-$((UDP_PORT + WORKERS - 1)) accept
        meta l4proto udp drop
    }
}
END

# Every user of the machine can read a process's flags, so the secret goes into a file.
settings=$(mktemp)
cat turnserver.conf - >"$settings" <<END

allowed-peer-ip=$OWN_IP
static-auth-secret=$TURN_SECRET
END
chown nobody "$settings"
unset TURN_SECRET

exec setpriv --reuid=nobody --regid=nogroup --clear-groups turnserver -c "$settings" "$@"
