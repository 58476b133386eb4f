"""What Anna holds about DAGs and functions, and the keeper's own list of DAG names."""
import json
from typing import Dict, List, Optional, Set

from keeper.kvs import Kvs, Unavailable
from keeper.placement import Function
from roles import wire

NAMES_KEY = 'rollsafe/dags'
NAMES_VERSION = 1
FUNCTION_PREFIX = 'funcs/'
FUNCTION_INDEX = 'funcs/index-allfuncs'


class Catalog:
    """The names live in Anna beside the definitions, so they outlast the scheduler and the keeper together."""

    def __init__(self, kvs: Kvs) -> None:
        self._kvs = kvs

    def remembered_names(self) -> Set[str]:
        """The DAGs that the scheduler last knew."""
        stored = self._kvs.get(NAMES_KEY)
        if stored is None:
            return set()
        try:
            record = json.loads(stored)
            if record['version'] > NAMES_VERSION:
                raise Unavailable(f"the key {NAMES_KEY} has format {record['version']}, and this keeper reads "
                                  f'format {NAMES_VERSION}; deploy with a newer rollsafe')
            return set(record['dags'])
        except (ValueError, KeyError, TypeError):
            # Any client can write any key. The next list from the scheduler replaces this one.
            return set()

    def remember_names(self, names: Set[str]) -> None:
        if names != self.remembered_names():
            self._kvs.put(NAMES_KEY, json.dumps({'version': NAMES_VERSION, 'dags': sorted(names)}).encode())

    def definitions(self, names: Set[str]) -> Dict[str, List[Function]]:
        """The functions of each DAG whose definition is still there."""
        found = {name: self._definition(name) for name in sorted(names)}
        return {name: functions for name, functions in found.items() if functions is not None}

    def has_function(self, name: str) -> bool:
        return self._kvs.lattice(FUNCTION_PREFIX + name) is not None

    def function_names(self) -> List[str]:
        index = self._kvs.lattice(FUNCTION_INDEX)
        return sorted(key[len(FUNCTION_PREFIX):] for key in index.texts(1)) if index else []

    def _definition(self, name: str) -> Optional[List[Function]]:
        # A DAG is stored under its bare name, where a client's put_object can overwrite it.
        try:
            dag = wire.Message(self._kvs.get(name) or b'')
            functions = [Function(entry.text(1), bool(entry.number(4)), bool(entry.number(5)))
                         for entry in dag.messages(2)]
        except wire.Malformed:
            return None
        return functions if dag.text(1) == name else None
