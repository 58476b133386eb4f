"""Stands in for management. As there, it needs two files and a kubeconfig, and an executor's departure ends it."""
import json
import runpy
import ssl
import sys
from pathlib import Path
from urllib.request import Request, urlopen

from roles import wire
from serving import serve

assert Path('/hydro/setup_complete').exists()
NAMESPACE = runpy.run_path('hydro/shared/util.py')['NAMESPACE']
config = json.loads((Path.home() / '.kube/config').read_text())
cluster = config['clusters'][0]['cluster']


def list_schedulers(_):
    token = Path(config['users'][0]['user']['tokenFile']).read_text()
    url = f"{cluster['server']}/api/v1/namespaces/{NAMESPACE}/pods?labelSelector=role%3Dscheduler"
    context = ssl.create_default_context(cafile=cluster['certificate-authority'])
    # Python 3.6 checks names only, and the server is given by address.
    context.check_hostname = False
    pods = json.load(urlopen(Request(url, headers={'Authorization': f'Bearer {token}'}), context=context))['items']
    return wire.encode(*((1, pod['status']['podIP']) for pod in pods if 'podIP' in pod['status']))


serve({7005: lambda _: sys.exit('an executor departed unasked')}, {7000: lambda _: b'0', 7004: list_schedulers})
