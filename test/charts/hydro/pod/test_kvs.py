from support import Case

from keeper.kvs import Kvs, Unavailable
from roles import wire


class Requests(Case):
    def setUp(self):
        self.owners, self.result, self.replies = ['storage'], b'', []
        self.patch('roles.sockets.listen')
        self.patch('roles.sockets.push', self.answer)
        self.patch('roles.sockets.receive', lambda *_: self.replies.pop(0) if self.replies else None)
        self.kvs = Kvs('router', 'keeper')

    def answer(self, address, data, seconds):
        request = wire.Message(data)
        if address != 'storage':
            owners = wire.encode(*((2, owner) for owner in self.owners))
            self.replies.append(wire.encode((1, owners), (3, request.text(3))))
        elif self.result is not None:
            self.replies.append(wire.encode((2, self.result), (3, request.text(4))))
        return True

    def test_a_late_reply_to_an_earlier_request_is_skipped(self):
        self.replies.append(wire.encode((3, 'earlier')))
        self.result = wire.encode((4, wire.encode((1, 7), (2, 'value'))))
        self.assertEqual(self.kvs.get('key'), b'value')

    def test_a_missing_key_is_none(self):
        self.result = wire.encode((3, 1))
        self.assertIsNone(self.kvs.get('key'))

    def test_an_empty_ring_is_not_a_missing_key(self):
        self.owners = []
        self.assertRaisesRegex(Unavailable, 'no storage server', self.kvs.get, 'key')

    def test_an_error_or_silence_from_storage_is_not_a_missing_key(self):
        for self.result in (wire.encode((3, 2)), None):
            self.assertRaises(Unavailable, self.kvs.get, 'key')
