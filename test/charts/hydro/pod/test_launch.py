"""The launchers, run as the containers run them, on start scripts of the tests' own."""
import io
import json
import subprocess
import sys
import time

from support import Case, loopback

from base import logs, net
from roles import cache, cloudburst, management, ports, sockets, wire

POD, SCHEDULER, KEEPER = loopback(1), loopback(2), loopback(3)


class Launchers(Case):
    def setUp(self):
        self.home = self.folder()
        (self.home / 'mounted.yml').write_text('threads: 4\n')
        self.env(HYDRO_HOME=str(self.home), POD_IP=POD, ANNA_CONFIG=str(self.home / 'mounted.yml'),
                 START_SCRIPT=str(self.home / 'start.sh'), SOCKET_FOLDER=str(self.home), THREAD_ID='1',
                 SCHED_IPS=SCHEDULER, KEEPER_ADDR=KEEPER)

    def launch(self, module, script):
        (self.home / 'start.sh').write_text(f'cd "$HYDRO_HOME"\n{script}\n')
        child = subprocess.Popen([sys.executable, '-u', '-m', module], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.addCleanup(child.stdout.close)
        self.addCleanup(child.wait)
        self.addCleanup(child.kill)
        return child

    def output(self, module, script):
        return self.launch(module, script).communicate(timeout=60)[0].decode()

    def test_a_restarted_cache_gets_a_config_without_what_its_last_run_appended(self):
        for _ in range(2):
            self.output('roles.cache', 'echo "user: x" >>anna-cache/conf/anna-config.yml')
        self.assertEqual((self.home / 'anna-cache/conf/anna-config.yml').read_text(), 'threads: 4\nuser: x\n')

    def test_the_script_finds_the_pod_address_and_its_fetches_do_nothing(self):
        script = 'for c in curl git make; do echo "[$($c --version)$?]"; done; ifconfig eth0'
        self.assertIn(f'[0]\n[0]\n[0]\n        inet {POD} ', self.output('roles.cache', script))

    def test_python_gets_the_real_commands_back_and_the_kops_server_does_not_run(self):
        (self.home / 'k8s_server.py').write_text('print("kops ran")')
        script = 'python3.6 ./k8s_server.py; python3.6 -c "import shutil; print([shutil.which(\'ifconfig\')])"'
        output = self.output('roles.cache', script)
        self.assertRegex(output, r"\[(None|'/(usr/)?s?bin/ifconfig')\]")
        self.assertNotIn('kops ran', output)

    def test_a_server_that_ends_by_itself_fails_and_its_last_log_line_is_shown(self):
        child = self.launch('roles.cache', 'echo "last words" >anna-cache/cache_log_0.txt')
        self.assertIn(b'cache_log_0: last words\n', child.communicate(timeout=60)[0])
        self.assertEqual(child.returncode, 1)

    def test_an_image_of_the_wrong_kind_is_named_without_a_traceback(self):
        self.env(START_SCRIPT='/start-nothing.sh')
        self.assertRegex(self.output('roles.cache', ''), r'^this image has no /start-nothing.sh; .*\n$')

    def test_the_cache_outlives_its_executors(self):
        child = self.launch('roles.cache', 'echo started; sleep 60')
        with cache.in_use():
            child.stdout.readline()
            time.sleep(1)
            child.terminate()
            self.assertIn(b'waiting for the executors to depart', child.stdout.readline())
            self.assertIsNone(child.poll())
        self.assertEqual(child.wait(60), 0)

    def test_an_executor_without_a_cache_never_starts_and_stops_at_once(self):
        child = self.launch('roles.executor', 'touch started')
        self.assertIn(b'waiting for the cache', child.stdout.readline())
        child.terminate()
        self.assertEqual(child.wait(60), 0)
        self.assertFalse((self.home / 'started').exists())

    def test_an_executor_departs_only_after_its_pins_have_moved(self):
        self.listen(POD, ports.CACHE)
        keeper = self.listen(KEEPER, ports.KEEPER, sockets.zmq.REP)
        statuses, departs = self.listen(SCHEDULER, ports.EXECUTOR_STATUS), self.listen(POD, ports.DEPART + 1)
        child = self.launch('roles.executor', 'echo started; until [ -e departed ]; do sleep 0.1; done; exit 1')
        child.stdout.readline()
        time.sleep(1)
        child.terminate()
        for moved in (False, True):
            self.assertEqual(json.loads(sockets.receive(keeper, 60)), {'leaving': POD})
            self.assertEqual(sockets.drain(statuses) + sockets.drain(departs), [])
            keeper.send_json({'handedOver': moved})
        status = wire.Message(sockets.receive(statuses, 60))
        self.assertEqual((status.text(1), status.number(2), status.number(5)), (POD, 1, 0))
        self.assertEqual(sockets.receive(departs, 60), b'')
        (self.home / 'departed').touch()
        self.assertEqual(child.wait(60), 0)

    def test_the_sink_reads_more_than_a_sender_would_queue(self):
        child = subprocess.Popen([sys.executable, '-m', 'roles.sink', '17003'])
        self.addCleanup(child.wait)
        self.addCleanup(child.terminate)
        self.assertTrue(sockets.push(sockets.tcp(POD, 17003), *[b'x' * 4096] * 10000, seconds=60))


class Management(Case):
    def test_the_namespace_constant_is_changed_and_nothing_else(self):
        module = self.folder() / 'util.py'
        module.write_text("A = 1\nNAMESPACE = 'default'\nB = NAMESPACE\n")
        management.set_namespace(module, 'team')
        self.assertEqual(module.read_text(), "A = 1\nNAMESPACE = 'team'\nB = NAMESPACE\n")

    def test_an_image_without_the_constant_works_only_in_default(self):
        module = self.folder() / 'missing.py'
        management.set_namespace(module, 'default')
        with self.assertRaisesRegex(SystemExit, 'use namespace default'):
            management.set_namespace(module, 'team')

    def test_the_kubeconfig_names_the_token_file_and_holds_no_token(self):
        self.env(KUBERNETES_SERVICE_HOST=POD, KUBERNETES_SERVICE_PORT='443')
        path = self.folder() / '.kube' / 'config'
        management.write_kubeconfig(path)
        config = json.loads(path.read_text())
        self.assertEqual(config['clusters'][0]['cluster']['server'], f'https://{POD}:443')
        self.assertEqual(list(config['users'][0]['user']), ['tokenFile'])


class Hosts(Case):
    def test_only_a_load_balancers_name_is_mapped_to_the_service(self):
        self.env(ROUTING_SERVICE=POD)
        hosts = self.folder() / 'hosts'
        hosts.write_text('127.0.0.1 localhost')
        for name in ('nlb.example', KEEPER):
            cloudburst.bypass_load_balancer(name, str(hosts))
        self.assertEqual(hosts.read_text(), f'127.0.0.1 localhost\n{POD} nlb.example\n')


class Logs(Case):
    def setUp(self):
        self.path, self.copied = self.folder() / 'log_0.txt', io.BytesIO()
        self.follower = logs.Follower(self.path.parent, self.copied)

    def append(self, data):
        with self.path.open('ab') as file:
            file.write(data)
        self.follower.copy()

    def test_half_a_line_waits_for_its_end(self):
        self.append(b'one\ntw')
        self.append(b'o\n')
        self.assertEqual(self.copied.getvalue(), b'log_0: one\nlog_0: two\n')

    def test_a_truncated_file_is_read_from_its_start(self):
        self.append(b'a long line\n')
        self.path.write_bytes(b'')
        self.append(b'new\n')
        self.assertTrue(self.copied.getvalue().endswith(b'line\nlog_0: new\n'))

    def test_copied_lines_leave_the_disk_and_none_is_lost(self):
        self.append((b'x' * 1023 + b'\n') * 2048 + b'ta')
        self.append(b'il\n')
        self.assertLess(self.path.stat().st_blocks * 512, 1 << 20)
        self.assertEqual(self.copied.getvalue().count(b'\n'), 2049)
        self.assertTrue(self.copied.getvalue().endswith(b'x\nlog_0: tail\n'))


class Waiting(Case):
    def test_a_bounded_wait_gives_up(self):
        clock = self.clock()
        self.assertFalse(net.wait_for('nothing', lambda: False, 30))
        self.assertEqual(clock.now, 1030)
