"""Keeps a router's hash ring equal to the storage pods. A router starts empty, and storage joins only once."""
import logging
import time
from typing import Dict, List, NamedTuple, Set

from base import net
from roles import ports, sockets, wire

TIER_NAMES = {1: 'MEMORY', 2: 'DISK'}
# Long enough for a pod to be replaced on its node, which keeps its address and its place in the ring.
GONE_AFTER_SECONDS = 120


class Tier(NamedTuple):
    """A storage tier: Anna's name for it, the headless Service of its pods, and the copies it keeps of each key."""
    name: str
    pods: str
    replication: int


class Ring:
    """The ring of the router at one address."""

    def __init__(self, router: str, tiers: List[Tier]) -> None:
        self._router = router
        self._tiers = tiers
        self._last_listed: Dict[str, float] = {}

    def mend(self) -> bool:
        """Sends the missing joins and departs. Says whether the router can serve."""
        reply = sockets.request(sockets.tcp(self._router, ports.RING))
        if reply is None:
            return False
        members = {
            TIER_NAMES.get(tier.number(1)): {server.text(2) for server in tier.messages(2)}
            for tier in wire.Message(reply).messages(1)
        }
        servers = {ip for ips in members.values() for ip in ips}
        return all([self._mend_tier(tier, members.get(tier.name, set()), servers) for tier in self._tiers])

    def _mend_tier(self, tier: Tier, members: Set[str], servers: Set[str]) -> bool:
        listed = net.addresses(tier.pods)
        missing = {ip for ip in listed - members if net.listening(ip, ports.STORAGE_STARTED)}
        for ip in sorted(missing):
            logging.info('adding %s to the %s ring', ip, tier.name)
            self._tell_router(f'join:{tier.name}:{ip}:{ip}:0')
        gone = self._gone(members, listed)
        # With fewer servers than copies, Anna searches for a key's owners for ever.
        needed = max(tier.replication, 1)
        if len(members - gone) >= needed:
            for ip in sorted(gone):
                self._remove(f'{tier.name}:{ip}:{ip}', servers - gone)
        return not missing and len(members) >= tier.replication

    def _gone(self, members: Set[str], listed: Set[str]) -> Set[str]:
        now = time.monotonic()
        for ip in members:
            # An empty answer may be a failure of DNS, so it counts against nobody.
            if ip in listed or not listed or ip not in self._last_listed:
                self._last_listed[ip] = now
        overdue = {ip for ip in members - listed if now - self._last_listed[ip] > GONE_AFTER_SECONDS}
        return {ip for ip in overdue if not net.listening(ip, ports.STORAGE_STARTED)}

    def _remove(self, server: str, peers: Set[str]) -> None:
        logging.warning('removing %s from the ring: its pod is gone, and with it the keys that only it held', server)
        for peer in peers:
            sockets.push(sockets.tcp(peer, ports.STORAGE_PEER_DEPARTED), server.encode())
        self._tell_router(f'depart:{server}')

    def _tell_router(self, message: str) -> None:
        sockets.push(sockets.tcp(self._router, ports.RING_CHANGE), message.encode())
