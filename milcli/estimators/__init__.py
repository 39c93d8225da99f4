"""The methods, by the names that `--method` takes."""

from milcli.estimators.auto import Auto
from milcli.estimators.embedding import Embedding
from milcli.estimators.method import Method
from milcli.estimators.mi_svm import MiSvmBag, MiSvmInstance
from milcli.estimators.mkmi_svm import MkmiSvm
from milcli.estimators.set_kernel import SetKernel
from milcli.estimators.smile import Smile

_ALL: list[type[Method]] = [Smile, MkmiSvm, MiSvmBag, MiSvmInstance, SetKernel, Embedding, Auto]
METHODS = {method.name: method for method in _ALL}
