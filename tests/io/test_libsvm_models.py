"""Model files, judged by two releases of LIBSVM."""

import functools
import locale
import pickle
import pickletools
import random
import re
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from libsvm_tools import Library, samples, with_each_judge, write_data, write_kernel
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline

from svmfast import (
    SVC,
    SVCCV,
    SVR,
    KernelRidge,
    NuSVC,
    NuSVR,
    OneClassSVM,
    load_libsvm_model,
    save_libsvm_model,
)

KINDS = [SVC, NuSVC, OneClassSVM, SVR, NuSVR]
KERNELS = ["linear", "poly", "rbf", "sigmoid", "precomputed"]
MANY = (7, -2, 30, 4)
CASES = [(kind, labels) for kind in (SVC, NuSVC) for labels in (MANY, (-1, 1), (2, 5))]
CASES += [(kind, ()) for kind in KINDS[2:]]

MODEL = """\
svm_type c_svc
kernel_type polynomial
degree 2
gamma 0.5
coef0 1
nr_class 3
total_sv 4
rho 0.25 -0.5 0.125
label 3 1 2
probA -1.5 -2 -2.5
probB 0.1 0.2 -0.3
nr_sv 2 1 1
SV
1 0.5 1:0.5 3:-1
0.25 0 2:1.5
-1.25 1 1:-1 2:0.25
-0.5 -1 3:2.75
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def job(folder, kernel, labels):
    """Training and test data, as arrays and as files."""
    X, y = samples(labels)
    T, t = samples(labels, seed=1)
    write = write_data
    if kernel == "precomputed":
        T = rbf_kernel(T, X)
        X = rbf_kernel(X)
        write = write_kernel
    return X, y, T, write(folder / "train", X, y), write(folder / "test", T, t)


def assert_agrees(judge, model, T, test, path):
    assert_allclose(model.predict(T), judge.predict(test, path), rtol=0, atol=1e-9)
    if hasattr(model, "predict_proba"):  # printed with six digits
        assert_allclose(model.predict_proba(T), judge.predict(test, path, True)[1], rtol=1e-5)


@with_each_judge
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("kind", "labels"), CASES)
def test_libsvm_predicts_the_same_from_our_file(kind, labels, kernel, judge, path):
    X, y, T, _, test = job(path.parent, kernel, labels)
    model = kind(kernel=kernel, gamma=0.1 if kernel != "sigmoid" else 0.02, coef0=0.3, degree=2)
    model.set_params(**{"probability": True, "random_state": 0} if labels else {})
    model.set_params(**{"nu": 0.7} if kind is NuSVC else {})
    save_libsvm_model(model.fit(X, y), path, zero_based=False)
    assert_agrees(judge, model, T, test, path)


@with_each_judge
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("kind", "labels"), CASES)
def test_we_predict_the_same_from_its_file_and_save_it_unchanged(kind, labels, kernel, judge, path):
    _, _, T, train, test = job(path.parent, kernel, labels)
    probability = int(kind is not OneClassSVM or judge is Library)
    flags = f"-s {KINDS.index(kind)} -t {KERNELS.index(kernel)} -b {probability}"
    judge.train(f"{flags} -g 0.1 -r 0.3 -d 2", train, path)
    model = pickle.loads(pickle.dumps(load_libsvm_model(path, zero_based=False)))
    assert type(model) is kind
    assert_array_equal(getattr(model, "classes_", ()), sorted(labels))
    assert_agrees(judge, model, T, test, path)
    assert_allclose(model.predict(sp.csr_array(T)), model.predict(T), rtol=0, atol=1e-12)
    save_libsvm_model(model, path.with_name("again"), zero_based=False)
    assert path.with_name("again").read_text() == re.sub(r"(?<!\S)-0 ", "0 ", path.read_text())


@with_each_judge
def test_tied_votes_go_to_the_earlier_label(judge, path):
    labels = (9, 2, 7, 1, 8, 3)
    X, y = samples(labels, 300, 3)
    T, t = samples(labels, 2000, 3, seed=1)
    judge.train("-c 100 -g 1", write_data(path.with_name("train"), X, y), path)
    model = load_libsvm_model(path, zero_based=False)
    votes = model.decision_function(T).round()
    assert (model.classes_[votes.argmax(axis=1)] != model.predict(T)).sum() > 5
    assert_agrees(judge, model, T, write_data(path.with_name("test"), T, t), path)


@pytest.mark.parametrize("labels", [(1, -1), (-1, 1), (3, 1, 2), (2, 3, 1)])
def test_a_value_of_zero_votes_for_the_later_label(labels, path):
    k = len(labels)
    path.write_text(
        f"svm_type c_svc\nkernel_type rbf\ngamma 1\nnr_class {k}\ntotal_sv 0\n"
        f"rho{' 0' * (k * (k - 1) // 2)}\nlabel {' '.join(map(str, labels))}\nnr_sv{' 0' * k}\nSV\n"
    )
    assert load_libsvm_model(path, zero_based=False).predict([[1.0]]).tolist() == [labels[-1]]


@with_each_judge
@pytest.mark.parametrize("kernel", range(4))
@pytest.mark.parametrize("svm_type", [0, 3])
def test_test_data_may_be_wider_or_narrower(svm_type, kernel, judge, path):
    train = write_data(path.with_name("train"), *samples())
    judge.train(f"-s {svm_type} -t {kernel}", train, path)
    model = load_libsvm_model(path, zero_based=False)
    for width in 8, 3, 5, 40, 8:
        T, t = samples(n_features=width, seed=1)
        test = write_data(path.with_name("test"), T, t)
        assert_agrees(judge, model, T, test, path)
        assert_agrees(judge, model, sp.coo_array(T), test, path)


def test_a_precomputed_kernel_must_reach_the_last_support_vector(path):
    X, y = samples()
    save_libsvm_model(SVC(kernel="precomputed").fit(rbf_kernel(X), y), path, zero_based=False)
    with pytest.raises(ValueError, match="kernel values for 50 training samples"):
        load_libsvm_model(path, zero_based=False).predict(rbf_kernel(X, X[:50]))


@with_each_judge
def test_zero_based_files(judge, path):
    X, y = samples()
    data = write_data(path.with_name("data"), X, y, zero_based=True)
    model = SVC().fit(X, y)
    save_libsvm_model(model, path, zero_based=True)
    assert_agrees(judge, model, X, data, path)
    judge.train("", data, path)
    assert_agrees(judge, load_libsvm_model(path, zero_based=True), X, data, path)
    with pytest.raises(ValueError, match=r"line \d+: index 0 .* zero_based=True"):
        load_libsvm_model(path, zero_based=False)
    with pytest.raises(ValueError, match="never guessed"):
        load_libsvm_model(path, zero_based="auto")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_a_round_trip_keeps_every_bit(kind, container, path):
    X, y = samples()
    X = container(X * np.pi * [1, 1e-9, 1, 1e-200, 1])
    model = kind().fit(X, y)
    save_libsvm_model(model, path, zero_based=False)
    loaded = load_libsvm_model(path, zero_based=False)
    for name in "support_vectors_", "dual_coef_":
        assert (getattr(loaded, name) != sp.csr_array(getattr(model, name))).nnz == 0
    assert_array_equal(loaded.intercept_, model.intercept_)
    assert_array_equal(loaded.predict(X), model.predict(X))


def test_the_locale_changes_nothing(path):
    model = SVR().fit(*samples(()))
    save_libsvm_model(model, path, zero_based=False)
    expected = path.read_bytes()
    before = locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, "de_DE.UTF-8")
    except locale.Error:
        pytest.skip("the locale de_DE.UTF-8 is not installed")
    try:
        save_libsvm_model(load_libsvm_model(path, zero_based=False), path, zero_based=False)
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)
    assert path.read_bytes() == expected


def test_a_loaded_model_is_an_ordinary_estimator(path):
    X, y = samples((5, 2))
    original = SVC(kernel="linear").fit(X, y)
    save_libsvm_model(original, path, zero_based=False)
    model = load_libsvm_model(path, zero_based=False)
    assert_allclose(model.coef_.toarray(), original.coef_)
    assert_array_equal(model.to_sklearn().predict(X), original.predict(X))
    assert_array_equal(clone(model).fit(X, y).dual_coef_, original.dual_coef_)
    names = {str(argument) for _, argument, _ in pickletools.genops(pickle.dumps(model))}
    assert {name for name in names if name.startswith("svmfast")} <= {SVC.__module__}


def test_a_refit_forgets_the_file(path):
    path.write_text(MODEL)
    X, y = samples((3, 1, 2))
    model = load_libsvm_model(path, zero_based=False).fit(X, y)
    with pytest.raises(ValueError, match="expecting 5 features"):
        model.predict(X[:, :3])
    save_libsvm_model(model, path, zero_based=False)
    assert "\nlabel 1 2 3\n" in path.read_text()


def test_density_marks_last_until_a_refit(path):
    X, _ = samples()
    model = OneClassSVM().fit(X)
    save_libsvm_model(model, path, zero_based=False)
    plain = path.read_text()
    marked = plain.replace("SV\n", "prob_density_marks -4 -3 -2 -1 -0.5 0.5 1 2 2 3\nSV\n")
    path.write_text(marked)
    loaded = pickle.loads(pickle.dumps(load_libsvm_model(path, zero_based=False)))
    assert_array_equal(loaded.score_samples(X), model.score_samples(X))
    save_libsvm_model(loaded, path, zero_based=False)
    assert path.read_text() == marked
    save_libsvm_model(loaded.fit(X), path, zero_based=False)
    assert "marks" not in path.read_text()
    path.write_text(marked.replace(" 2 2 3", " 2 1 3"))
    with pytest.raises(ValueError, match="line 7: prob_density_marks must be in rising order"):
        load_libsvm_model(path, zero_based=False)


@pytest.mark.parametrize("kind", KINDS[2:])
@pytest.mark.parametrize(
    "idle",
    [
        "label 0 0\nnr_sv 0 0",  # R's write.svm gives the first two
        "label 0 0\nprobA 0\nprobB 0\nnr_sv 0 0",
        "label 7\nprobB nan\nnr_sv -1 5\ndegree -1\ncoef0 nan",
    ],
)
def test_lines_that_the_model_has_no_use_for_are_passed_over(kind, idle, path):
    X, y = samples(())
    model = kind().fit(X, y)
    save_libsvm_model(model, path, zero_based=False)
    path.write_text(path.read_text().replace("SV\n", f"{idle}\nSV\n"))
    loaded = load_libsvm_model(path, zero_based=False)
    assert_array_equal(loaded.predict(X), model.predict(X))
    save_libsvm_model(loaded, path, zero_based=False)
    assert not re.search("label|probB|nr_sv", path.read_text())


@pytest.mark.parametrize(
    ("model", "labels", "error", "reason"),
    [
        (SVC(), ("a", "b"), ValueError, "integer labels, not 'a'"),
        (SVC(), (1, 2**31), ValueError, "integer labels, not 2147483648"),
        (SVC(kernel=rbf_kernel), MANY, ValueError, "callable kernel"),
        (SVC(break_ties=True), MANY, ValueError, "break_ties"),
        (sklearn.svm.SVC(), MANY, TypeError, "from_sklearn"),
        (SVC(), None, NotFittedError, "not fitted"),
    ],
)
def test_what_the_format_cannot_hold_is_refused(model, labels, error, reason, path):
    path.write_text("old")
    with pytest.raises(error, match=reason):
        save_libsvm_model(model.fit(*samples(labels)) if labels else model, path, zero_based=False)
    assert path.read_text() == "old"


@with_each_judge
@pytest.mark.parametrize("offset", [1e3, 1e6, 1.7e9])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(("kind", "labels"), [(SVC, MANY), (NuSVC, (2, 5)), (SVR, ())])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_data_far_from_the_origin(form, kind, labels, kernel, offset, judge, path):
    shift = [0, offset, 0, offset, 0]
    X, y = samples(labels)
    T, t = samples(labels, seed=1)
    model = kind(kernel=kernel, gamma=0.2).set_params(**{"nu": 0.7} if kind is NuSVC else {})
    expected = model.fit(form(X + shift), y).predict(T + shift)
    save_libsvm_model(model, path, zero_based=False)
    test = write_data(path.with_name("test"), T + shift, t)
    assert_allclose(judge.predict(test, path), expected, atol=1e-4)
    loaded = load_libsvm_model(path, zero_based=False)
    assert_allclose(loaded.predict(T + shift), expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_model_that_rests_on_rounding_is_refused(path):
    X, y = samples()
    model = SVC(kernel="poly", gamma=0.2, max_iter=1000).fit(X + 1e7, y)
    with pytest.raises(ValueError, match="would predict differently in LIBSVM"):
        save_libsvm_model(model, path, zero_based=False)
    assert not path.exists()


def test_a_subclass_with_its_own_predict_is_refused(path):
    class Doubled(SVR):
        def predict(self, X):
            return 2 * super().predict(X)

    with pytest.raises(ValueError, match="has its own predict"):
        save_libsvm_model(Doubled().fit(*samples(())), path, zero_based=False)


@pytest.mark.parametrize(
    ("model", "advice"),
    [
        (sklearn.svm.LinearSVC(), "from_sklearn"),
        (sklearn.svm.NuSVR(), "from_sklearn"),
        (SVCCV(Cs=[1], gammas=[1]), "best_estimator_"),
        (make_pipeline(SVC()), "last step"),
        (KernelRidge(), r"got svmfast\.KernelRidge\.$"),
    ],
)
def test_another_estimator_gets_advice_that_applies(model, advice, path):
    with pytest.raises(TypeError, match=advice):
        save_libsvm_model(model.fit(*samples()), path, zero_based=False)


def test_the_highest_index_takes_no_memory(path):
    path.write_text(MODEL)
    expected = load_libsvm_model(path, zero_based=False).decision_function([[1, 2]])
    path.write_text(MODEL.replace("3:", "2147483647:"))
    tracemalloc.start()
    try:
        values = load_libsvm_model(path, zero_based=False).decision_function([[1, 2]])
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()
    assert_allclose(values, expected)


@pytest.mark.parametrize(
    "text",
    [
        MODEL.replace("\n", "\r\n"),
        "\ufeff" + MODEL,
        MODEL.replace(" ", "\t"),
        MODEL.replace("\n", " \n\n"),
        MODEL.replace(":", ":  "),
        MODEL.replace(":", ":\t"),
        MODEL.replace(":", " : "),
    ],
)
def test_an_editors_changes_are_harmless(text, path):
    path.write_bytes(text.encode())
    save_libsvm_model(load_libsvm_model(path, zero_based=False), path, zero_based=False)
    assert path.read_text().split()[-15:] == MODEL.split()[-15:]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("c_svc", "svc", "line 1: svm_type must be one of"),
        ("c_svc", "nu_svr", "line 6: nr_class must be"),
        ("degree 2", "degree 2.5", "line 3: degree must be an integer"),
        ("degree 2", "colour 2", "line 3: expected a keyword"),
        ("degree 2", "gamma 2", "line 4: gamma is given twice"),
        ("gamma 0.5", "gamma nan", "line 4: gamma must be a finite number"),
        ("gamma 0.5", "gamma 0,5", "line 4: gamma must be a finite number; got '0,5'"),
        ("gamma 0.5", "gamma -1", "line 4: gamma must not be negative"),
        ("gamma 0.5\n", "", "line 12: the header ends without a gamma line"),
        ("nr_class 3", "nr_class 2000000000", "line 6: nr_class must be an integer from 1 to"),
        ("total_sv 4", "total_sv 9000000000", "line 7: total_sv must be an integer"),
        ("total_sv 4", "total_sv 2000000000", "line 12: nr_sv adds up to 4"),
        ("rho 0.25 ", "rho ", "line 8: rho has 2 values"),
        ("label 3 1 2", "label 3 1 3", "line 9: label names a class twice"),
        ("probB 0.1 0.2 -0.3\n", "", "line 12: the header ends without a probB line"),
        ("nr_sv 2 1 1", "nr_sv 6 -1 -1", "line 12: nr_sv must be an integer"),
        ("0.25 0 2:1.5", "0.25 2:1.5", "line 15: a coefficient must be a finite number"),
        ("0.25 0 2:1.5", "0.25", "line 15: a vector needs 2 coefficients"),
        ("0.25 0 2:1.5", "0.25 0 0 2:1.5", "line 15: expected a number, then index:value"),
        ("2:1.5", "2: 3:1.5", "line 15: expected a number, then index:value"),
        ("2:1.5", "2:inf", "line 15: a value is NaN or infinite"),
        ("2:1.5", "2:1.5 1:1", "line 15: the indices are not sorted"),
        ("2:1.5", "9999999999:1", "line 15: an index is outside"),
        ("3:2.75\n", "3:2.75\n1 1\n", "line 18: there are more vectors"),
        ("polynomial", "precomputed", "line 14: a precomputed kernel's row must open with 0:"),
    ],
)
def test_a_bad_file_is_refused_by_line(old, new, message, path):
    path.write_text(MODEL.replace(old, new))
    with pytest.raises(ValueError, match=re.escape(f"{path}, {message}")):
        load_libsvm_model(path, zero_based=False)


def test_a_consistent_count_of_billions_is_not_believed(path):
    text = MODEL.replace("total_sv 4", "total_sv 2000000002")
    path.write_text(text.replace("nr_sv 2", "nr_sv 2000000000"))
    with pytest.raises(ValueError, match="line 17: the file is cut short"):
        load_libsvm_model(path, zero_based=False)


def test_a_truncation_is_refused_unless_it_leaves_a_possible_last_vector(path):
    possible = {"-0.5 -1", "-0.5 -1 ", *(f"-0.5 -1 3:{end}" for end in ("2", "2.", "2.7", "2.75"))}
    for length in range(len(MODEL)):
        path.write_text(MODEL[:length])
        if MODEL[:length].rpartition("\n")[2] in possible:
            with pytest.warns(UserWarning, match="line 17: .* may be cut short"):
                load_libsvm_model(path, zero_based=False)
        else:
            cause = "cut short" if length > MODEL.index("SV") + 1 else ""
            with pytest.raises(ValueError, match=rf"line \d+: .*{cause}"):
                load_libsvm_model(path, zero_based=False)


@pytest.mark.parametrize("end", ["\n", "\r\n", " \n"])
def test_a_file_without_its_final_line_break_is_read_whole(end, path):
    path.write_bytes(MODEL.replace("\n", end).rstrip().encode())
    with pytest.warns(UserWarning, match="no final line break") as caught:
        save_libsvm_model(load_libsvm_model(path, zero_based=False), path, zero_based=False)
    assert [warning.filename for warning in caught] == [__file__]
    assert path.read_text().split()[-15:] == MODEL.split()[-15:]


N_MUTANTS = 1200
ODD_WORDS = [
    *("0", "1", "2", "-1", "3", "0.5", "4096", "2147483647", "2147483648"),
    *("nan", "inf", "1e308", "-1e308", "1e-320", "1e999", ":", "#", "\0", "\xff", "\n"),
    *("0:1", "0:0", "1:1e200", "2147483647:1", "qid:1", "SV", "rho", "probA", "probB", "label"),
    *("nr_sv", "one_class", "nu_svr", "c_svc", "rbf", "linear", "sigmoid", "precomputed"),
]


def fuzz_seeds(path):
    X, y = samples(n_rows=8, n_features=2)
    yield MODEL
    for kind, kernel in zip(
        KINDS, ["precomputed", "rbf", "sigmoid", "linear", "poly"], strict=True
    ):
        save_libsvm_model(kind(kernel=kernel).fit(X @ X.T, y), path, zero_based=False)
        yield path.read_text()


def mutated(text, chance):
    for _ in range(chance.randint(1, 3)):
        parts = re.split(chance.choice([r"(\s)", r"([\s:])", r"(\n)", r"(.)"]), text)
        replacements = ["", chance.choice(parts), *chance.choices(ODD_WORDS, k=3)]
        parts[chance.randrange(len(parts))] = chance.choice(replacements)
        text = "".join(parts)
    return text.encode("latin-1")


def attempt(function, *arguments):
    """The result and no message, or no result and a ValueError's message."""
    try:
        return function(*arguments), ""
    except ValueError as error:
        return None, str(error)


@pytest.mark.filterwarnings("ignore:.*no final line break")
def test_a_mutated_file_is_refused_by_line_or_works(path):
    chance = random.Random(0)
    seeds = list(fuzz_seeds(path))
    n_loaded = 0
    X, _ = samples(n_rows=3, n_features=8)
    for _ in range(N_MUTANTS):
        path.write_bytes(mutated(chance.choice(seeds), chance))
        model, message = attempt(functools.partial(load_libsvm_model, zero_based=False), path)
        if model is None:
            assert re.fullmatch(rf"{re.escape(str(path))}, line \d+: .+", message)
            continue
        n_loaded += 1
        with np.errstate(over="ignore"):  # 1e308 is a legal value; the result is checked below
            values, message = attempt(getattr(model, "predict_proba", model.predict), X)
        if values is None:
            assert re.search("overflow|is a support vector", message)
        else:
            assert np.isfinite(values).all()
    assert N_MUTANTS / 20 < n_loaded < N_MUTANTS / 2


def test_zero_based_is_required(path):
    advice = r"needs the keyword zero_based.*False if it is index 1.*True if it is index 0"
    with pytest.raises(TypeError, match=advice):
        save_libsvm_model(SVC().fit(*samples()), path)
    assert not path.exists()
    with pytest.raises(TypeError, match=advice):
        load_libsvm_model(path)


@pytest.mark.parametrize(
    ("vectors", "expected"),
    [(["1 1:2 2:3"], 8), (["1 1:1000 2:1000", "-0.99 1:1001 2:1000"], 29.01)],
)
def test_a_linear_file_whose_coefficients_do_not_sum_to_zero(vectors, expected, path):
    header = ["svm_type epsilon_svr", "kernel_type linear", "nr_class 2", "rho 0"]
    path.write_text("\n".join([*header, f"total_sv {len(vectors)}", "SV", *vectors, ""]))
    assert_allclose(load_libsvm_model(path, zero_based=False).predict([[1, 2]]), [expected])
