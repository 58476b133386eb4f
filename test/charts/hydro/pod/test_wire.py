import random

from support import Case

from keeper import scheduler
from roles import pins, wire
from roles.pins import Executor


class Wire(Case):
    def test_it_writes_what_protobuf_writes(self):
        self.assertEqual(wire.encode((1, 150), (2, 'hi')).hex(), '089601' '12026869')
        self.assertEqual(pins.running(Executor('a', 2), True, ['f']).hex(), '0a0161' '1002' '3001' '2801' '1a0166')

    def test_it_skips_a_double_and_reads_an_absent_field_as_empty(self):
        message = wire.Message(bytes.fromhex('21000000000000e03f' '2801'))
        self.assertEqual((message.number(5), message.number(2), message.text(1), message.texts(3)), (1, 0, '', []))

    def test_any_values_come_back(self):
        dice = random.Random(1)
        for _ in range(300):
            number, text = dice.getrandbits(dice.randint(1, 64)), chr(dice.randrange(0x3000)) * dice.randrange(300)
            message = wire.Message(wire.encode((20, number), (3, text), (3, '')))
            self.assertEqual((message.number(20), message.texts(3)), (number, [text, '']))

    def test_a_message_cut_short_is_malformed(self):
        whole = wire.encode((1, 'x' * 200))
        for end in range(1, len(whole)):
            self.assertRaises(wire.Malformed, wire.Message, whole[:end])

    def test_the_restored_mark_is_not_a_pin(self):
        pin, mark = (wire.encode((1, name), (2, 'a')) for name in ('f', scheduler.RESTORED_MARK))
        status = scheduler.parse_status(wire.encode((1, 'dag'), (2, pin), (2, mark)))
        self.assertEqual(status, ({'dag'}, {'f': {Executor('a', 0)}}, True))
        self.assertFalse(scheduler.parse_status(b'').restored)
