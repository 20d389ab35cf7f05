"""The texts of --help."""

HELP = """\
Usage: svmfast train [options] training_file [model_file]
       svmfast predict [options] test_file model_file output_file
       svmfast grid [options] training_file
       svmfast run (script.py | -m module | -c code) [arguments]
       svmfast --version

Fast, exact support vector machines, with the options and files of LIBSVM's
svm-train, svm-predict and grid.py. run starts a Python script with scikit-learn's
SVMs on svmfast's solvers. Add --help after a command for its options."""

_DATA_HELP = """\
A data file has a row per line, "label index:value ...", with rising indices.
It may be compressed as .gz, .bz2 or .xz."""

_SHARED_HELP = """\
  -q           quiet: no progress bar, and nothing on standard output but -v's result
  --threads N  number of threads (default: all cores, or OMP_NUM_THREADS)
  --version    show the version
  --help       show this text"""

TRAIN_HELP = f"""\
Usage: svmfast train [options] training_file [model_file]

Train a model as svm-train does. The default model file is the training file's
name plus ".model", in the current directory.

{_DATA_HELP}

Options:
  -s TYPE      0 C-SVC (default), 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR
  -t KERNEL    0 linear       u.v
               1 polynomial   (gamma u.v + coef0)^degree
               2 RBF          exp(-gamma |u - v|^2) (default)
               3 sigmoid      tanh(gamma u.v + coef0)
               4 precomputed  rows are "label 0:number 1:K(x,x1) 2:K(x,x2) ..."
  -d DEGREE    the polynomial's degree (default 3)
  -g GAMMA     the kernel's gamma (default 1 / highest index)
  -r COEF0     the kernel's coef0 (default 0)
  -c C         cost of an error in C-SVC and both SVRs (default 1)
  -n NU        nu in nu-SVC, one-class and nu-SVR (default 0.5)
  -p EPSILON   errors up to this size cost nothing in epsilon-SVR (default 0.1)
  -m MB        size of the kernel cache (default 100)
  -e TOL       stop when no KKT violation is larger (default 0.001)
  -h 0|1       shrinking (default 1)
  -b 0|1       also fit probabilities (default 0)
  -wLABEL X    weigh that class by X in C-SVC and nu-SVC, as in -w1 5 or -w-1 0.5
  -v N         print the score of N-fold cross-validation, and save no model
{_SHARED_HELP}

Example: svmfast train -c 8 -g 0.05 train.txt my.model"""

PREDICT_HELP = f"""\
Usage: svmfast predict [options] test_file model_file output_file

Write a prediction per line as svm-predict does, and print the score against
the test file's labels. If the rows have no labels, there is no score.

{_DATA_HELP}

Options:
  -b 0|1       also write probabilities; needs a model trained with -b 1 (default 0)
  --decision-values
               also write the decision values, in LIBSVM's order and sign
{_SHARED_HELP.replace(" but -v's result", "")}

Example: svmfast predict test.txt my.model predictions.txt"""

GRID_HELP = f"""\
Usage: svmfast grid [options] training_file

Cross-validate C-SVC on a grid of C and gamma, as grid.py does. The last line
printed holds the best C, its gamma, and its accuracy in percent.

{_DATA_HELP}

Options:
  -log2c BEGIN,END,STEP   exponents of C (default -5,15,2), or null to keep -c
  -log2g BEGIN,END,STEP   exponents of gamma (default 3,-15,-2), or null to keep -g
  -v N         number of folds (default 5)
  -out FILE    where to write each point's accuracy, or null for nowhere (default:
               the training file's name plus ".out", in the current directory)
  -t, -d, -r, -m, -e, -h, -wLABEL   as in svmfast train
{_SHARED_HELP.replace("-v's result", "the last line")}

Example: svmfast grid -log2c -1,7,2 -log2g -1,-9,-2 train.txt"""

RUN_HELP = """\
Usage: svmfast run script.py [arguments]
       svmfast run -m module [arguments]
       svmfast run -c code [arguments]

Run a program as python does, after svmfast.patch_sklearn(), so that scikit-learn's
SVMs and KernelRidge use svmfast's solvers. The arguments are the program's, and so
is the exit status.

Example: svmfast run train.py --folds 10"""
