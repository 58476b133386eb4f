"""Decides where pins belong. Nothing here touches the network."""
from collections import Counter
from typing import Dict, List, NamedTuple, Set, Tuple

from roles.pins import Executor


class Function(NamedTuple):
    """A function as a DAG refers to it."""
    name: str
    gpu: bool = False
    batching: bool = False


class Placement(NamedTuple):
    """The DAGs' functions, the executors that hold each function, and the Ready executors with their GPU flag."""
    functions: List[Function]
    pins: Dict[str, Set[Executor]]
    executors: Dict[Executor, bool]

    def without(self, nodes: Set[str]) -> 'Placement':
        """The placement once these nodes have left."""
        return self._replace(executors={each: gpu for each, gpu in self.executors.items() if each.ip not in nodes})

    def nodes_of(self, function: Function) -> Set[str]:
        """The Ready nodes that hold a function."""
        return {each.ip for each in self.pins.get(function.name, ()) if each in self.executors}

    def unpinned(self) -> List[Function]:
        """The functions that no Ready node holds."""
        return [function for function in self.functions if not self.nodes_of(function)]

    def candidates(self, function: Function) -> List[Executor]:
        """The free executors that could give a function one more node, emptiest node first."""
        taken = {each for holders in self.pins.values() for each in holders}
        holding = self.nodes_of(function)
        free = [each for each, gpu in self.executors.items()
                if gpu == function.gpu and each not in taken and each.ip not in holding]
        room = Counter(each.ip for each in free)
        # One-off calls need a free CPU executor, so a spare copy never takes a node's last.
        keep_free = 1 if holding and not function.gpu else 0
        return sorted((each for each in free if room[each.ip] > keep_free), key=lambda each: (-room[each.ip], each))

    def orphans(self) -> Set[Tuple[str, Executor]]:
        """The pins of functions that are in no DAG."""
        wanted = {function.name for function in self.functions}
        return {(name, each) for name, holders in self.pins.items() if name not in wanted
                for each in holders if each in self.executors}

    def can_spare(self, node: str, ready: Dict[Executor, bool]) -> bool:
        """Whether each function on a leaving node is also held elsewhere, or has no free executor to go to."""
        elsewhere = self._replace(executors=ready).without({node})
        held = {name for name, holders in self.pins.items() if any(each.ip == node for each in holders)}
        return not any(each.name in held and elsewhere.candidates(each) for each in self.unpinned())
