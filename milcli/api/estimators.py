"""One estimator for each method."""

import os

from milcli.api.estimator import Estimator
from milcli.api.inputs import Path
from milcli.methods import attention, auto, boosting, forests, linear, method_like
from milcli.methods.baselines import apr, dd_svm, density, mi_nn
from milcli.methods.svm import embedding, mi_svm, mkmi_svm, set_kernel, smile
from milcli.options import values_of
from milcli.store import archive


class SMILE(Estimator, smile.Smile):
    """Similarity-based multiple-instance learning."""


class MKMISVM(Estimator, mkmi_svm.MkmiSvm):
    """MI-SVM with a learned sum of kernels."""


class MISVMBag(Estimator, mi_svm.MiSvmBag):
    """Andrews' MI-SVM."""


class MISVMInstance(Estimator, mi_svm.MiSvmInstance):
    """Andrews' mi-SVM."""


class SetKernel(Estimator, set_kernel.SetKernel):
    """An SVM on the normalised set kernel."""


class Embedding(Estimator, embedding.Embedding):
    """An SVM on each bag's greatest similarity to the training instances."""


class Trees(Estimator, forests.Trees):
    """A forest on each bag's summary statistics."""


class InstanceTrees(Estimator, forests.InstanceTrees):
    """A forest on instances that inherit their bag's label."""


class Boosting(Estimator, boosting.Boosting):
    """Boosted trees on instances, and then on each bag's summary and covariates."""


class Linear(Estimator, linear.Linear):
    """A linear model on each bag's summary."""


class Attention(Estimator, attention.Attention):
    """A network with attention pooling."""


class Auto(Estimator, auto.Auto):
    """A blend of the methods, chosen by inner cross-validation."""


class APR(Estimator, apr.Apr):
    """Dietterich's axis-parallel rectangle."""


class DD(Estimator, density.DiverseDensity):
    """Maron's Diverse Density."""


class EMDD(Estimator, density.EmDd):
    """Diverse Density on each bag's most likely instance."""


class DDSVM(Estimator, dd_svm.DdSvm):
    """An SVM on each bag's distances to the maxima of diverse density."""


class MINN(Estimator, mi_nn.MiNn):
    """A network on the instances, under a smooth maximum."""


ESTIMATORS = {kind.name: kind for kind in Estimator.__subclasses__()}


def load_model(path: Path) -> Estimator:
    """Open a saved model as a fitted estimator. Nothing in the file is run.

    Parameters
    ----------
    path : path
        A file from `mil train`, or from an estimator's `save`.

    Examples
    --------
    >>> import milcli
    >>> milcli.Linear().fit(milcli.read_bags("sample_data/train.csv")).save("model.joblib")
    >>> milcli.load_model("model.joblib").classes_.tolist()
    ['0', '1']
    """
    model = archive.load(os.fspath(path))
    method = method_like(model)
    estimator: Estimator = ESTIMATORS[method.name](**values_of(method))
    estimator.model_ = model
    return estimator
