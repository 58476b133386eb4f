import pickle
from unittest import mock

import cloudpickle
from support import Case

from roles import wire
from roles.pins import Executor
from smoke import checks


class Checks(Case):
    def setUp(self):
        self.clock()
        self.stored = {}
        self.env(MIN_EXECUTORS='2')
        self.patch('roles.pins.ready_executors', lambda: {Executor('good', 0): False, Executor('bad', 1): False})
        self.client = checks.Client('scheduler', 'me')
        self.client._connection = self.connection = mock.Mock()
        self.connection.kvs_client.get = lambda key: {key: self.stored.get(key)}

    def test_the_function_travels_whole_and_drops_only_itself_from_the_executor(self):
        body = cloudpickle.dumps(checks.make_incr('mine'))
        function_cache = {'mine': pickle.loads(body), 'theirs': None}
        self.assertEqual(function_cache['mine'](None, 1), 2)
        self.assertEqual(function_cache, {'theirs': None})

    def test_the_executor_with_a_dead_cache_is_named(self):
        def deliver(address, call, seconds):
            if 'good' in address:
                self.stored[wire.Message(call).text(4)] = 'ERROR'

        self.patch('roles.sockets.push', deliver)
        self.assertRaisesRegex(checks.Failed, 'nothing came from bad:1;', self.client.reach_every_cache)

    def test_too_few_executors_fail_and_are_not_a_pass_by_default(self):
        self.env(MIN_EXECUTORS='6')
        self.assertRaisesRegex(checks.Failed, '2 executors are Ready, of at least 6', self.client.reach_every_cache)

    def test_a_refused_call_is_made_again_and_a_wrong_result_fails(self):
        incr = self.connection.register.return_value
        incr.side_effect = [None, mock.Mock(get=lambda: 2)]
        self.client.call_a_function()
        incr.side_effect = lambda _: mock.Mock(get=lambda: 3)
        self.assertRaisesRegex(checks.Failed, 'got 3', self.client.call_a_function)

    def test_a_report_from_before_the_test_does_not_pass(self):
        self.patch('roles.pins.ask_keeper', return_value={'restored': True, 'age': 999, 'unpinned': []})
        self.assertRaisesRegex(checks.Failed, 'has not heard from the scheduler', checks.dags_are_pinned, 'keeper')

    def test_a_dag_without_a_pin_is_named(self):
        self.patch('roles.pins.ask_keeper', return_value={'restored': True, 'age': 0, 'unpinned': ['f']})
        self.assertRaisesRegex(checks.Failed, 'no executor holds f;', checks.dags_are_pinned, 'keeper')
