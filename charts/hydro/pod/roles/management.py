"""The command of the management container: it gets the files that upstream copies in by hand."""
import json
import re
import sys
from pathlib import Path

from base.process import Program, begin, in_background, repository, setting
from roles import health, ports

SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount'
PATIENCE_SECONDS = 30


def write_kubeconfig(path: Path) -> None:
    """Management reads only a kubeconfig, so this one names the pod's own service account."""
    server = f"https://{setting('KUBERNETES_SERVICE_HOST')}:{setting('KUBERNETES_SERVICE_PORT')}"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({
        'apiVersion': 'v1',
        'kind': 'Config',
        'current-context': 'pod',
        'contexts': [{'name': 'pod', 'context': {'cluster': 'pod', 'user': 'pod'}}],
        'clusters': [{'name': 'pod', 'cluster': {
            'server': server, 'certificate-authority': f'{SERVICE_ACCOUNT}/ca.crt',
        }}],
        'users': [{'name': 'pod', 'user': {'tokenFile': f'{SERVICE_ACCOUNT}/token'}}],
    }))


def set_namespace(module: Path, namespace: str) -> None:
    """Management has its namespace as a constant, which is changed in this container's copy of the file."""
    if namespace == 'default':
        return
    source = module.read_bytes() if module.is_file() else b''
    changed, count = re.subn(rb'(?m)^NAMESPACE = .*$', f'NAMESPACE = {namespace!r}'.encode(), source)
    if count != 1:
        sys.exit(f'cannot move management to namespace {namespace}, as {module} does not set NAMESPACE; '
                 'use namespace default with this image')
    module.write_bytes(changed)


def main() -> None:
    begin()
    home = repository('cluster')
    write_kubeconfig(Path.home() / '.kube' / 'config')
    set_namespace(home / 'hydro' / 'shared' / 'util.py', setting('POD_NAMESPACE'))
    (home.parent / 'setup_complete').touch()
    program = Program('/start-management.sh', home)
    # The answer takes a call to the API server, and does not come while management waits on a dead router.
    in_background(lambda: health.follow_replies(ports.LIST_SCHEDULERS, PATIENCE_SECONDS))
    program.supervise()


if __name__ == '__main__':
    main()
