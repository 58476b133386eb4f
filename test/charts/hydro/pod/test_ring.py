from support import Case, loopback

from base import net
from roles import health, ports, ring, wire


class Rings(Case):
    def setUp(self):
        self.time = self.clock()
        self.members, self.listed, self.started, self.sent = set(), set(), set(), []
        self.patch('base.net.addresses', lambda _: self.listed)
        self.patch('base.net.listening', lambda ip, _: ip in self.started)
        self.patch('roles.sockets.push', lambda address, message: self.sent.append((address, message.decode())))
        self.request = self.patch('roles.sockets.request', side_effect=lambda _: wire.encode(
            (1, wire.encode((1, 1), *((2, wire.encode((2, ip))) for ip in self.members)))))

    def ring(self, replication=1):
        return ring.Ring('router', [ring.Tier('MEMORY', 'memory-pods', replication)])

    def after_a_long_absence(self, replication=1):
        subject = self.ring(replication)
        subject.mend()
        self.assertEqual(self.sent, [])
        self.time.now += ring.GONE_AFTER_SECONDS + 1
        subject.mend()
        return self.sent

    def test_a_new_router_is_told_of_started_servers_only_and_serves_once_it_knows_them(self):
        self.listed, self.started = {'a', 'b'}, {'a'}
        self.assertFalse(self.ring().mend())
        self.assertEqual(self.sent, [('tcp://router:6400', 'join:MEMORY:a:a:0')])
        self.members = {'a'}
        self.assertTrue(self.ring().mend())

    def test_a_router_with_fewer_servers_than_copies_does_not_serve(self):
        self.assertFalse(self.ring().mend())
        self.members = self.listed = {'a'}
        self.assertFalse(self.ring(replication=2).mend())

    def test_a_router_that_does_not_answer_does_not_serve(self):
        self.request.side_effect = lambda _: None
        self.assertFalse(self.ring(replication=0).mend())

    def test_a_server_whose_pod_is_long_gone_leaves_the_router_and_its_peers(self):
        self.members, self.listed = {'a', 'b'}, {'a'}
        expected = [('tcp://a:6050', 'MEMORY:b:b'), ('tcp://router:6400', 'depart:MEMORY:b:b')]
        self.assertEqual(self.after_a_long_absence(), expected)

    def test_no_server_leaves_when_dns_fails(self):
        self.members = {'a', 'b'}
        self.assertEqual(self.after_a_long_absence(), [])

    def test_no_server_leaves_while_it_answers(self):
        self.members, self.listed, self.started = {'a', 'b'}, {'a'}, {'b'}
        self.assertEqual(self.after_a_long_absence(), [])

    def test_no_server_leaves_if_too_few_would_remain_for_the_copies(self):
        self.members, self.listed = {'a', 'b'}, {'a'}
        self.assertEqual(self.after_a_long_absence(replication=2), [])


class Health(Case):
    def test_the_port_opens_with_the_first_pass_and_closes_only_after_lasting_failure(self):
        self.clock()
        self.env(POD_IP=loopback(1), HEALTH_PORT=str(ports.KEEPER))
        results, seen = iter([False, True, False, False, False]), []

        def check():
            seen.append(net.listening(loopback(1), ports.KEEPER))
            return next(results)

        self.assertRaises(StopIteration, health.follow, check, patience_seconds=12, pause_seconds=5)
        self.assertEqual(seen, [False, False, True, True, True, False])
