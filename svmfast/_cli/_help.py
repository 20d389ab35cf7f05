"""The texts of --help."""

HELP = """\
Usage: svmfast scale [options] data_file
       svmfast train [options] training_file [model_file]
       svmfast linear [options] training_file [model_file]
       svmfast predict [options] test_file model_file output_file
       svmfast grid [options] training_file
       svmfast run (script.py | -m module | -c code) [arguments]
       svmfast --version

Fast, exact support vector machines, with the options and files of LIBSVM's
svm-scale, svm-train, svm-predict and grid.py, and of LIBLINEAR's train and predict.
run starts a Python script with scikit-learn's SVMs on svmfast's solvers. Add --help
after a command for its options."""

_DATA_HELP = """\
A data file has a row per line, "label index:value ...", with rising indices.
It may be compressed as .gz, .bz2 or .xz. A file named - is standard input or output."""

_QUIET_HELP = "  -q           quiet: no progress bar, and nothing on standard output"
_SHARED_HELP = """\
  --threads N  number of threads (default: all cores, or OMP_NUM_THREADS)
  --version    show the version
  --help       show this text"""

SCALE_HELP = f"""\
Usage: svmfast scale [options] data_file

Scale each feature to a range as svm-scale does, and print the rows.

{_DATA_HELP}

Options:
  -l LOWER     what a feature's least value becomes (default -1); 0 keeps sparse data so
  -u UPPER     what its greatest value becomes (default 1)
  -y LOW HIGH  also scale the labels, to these limits
  -s FILE      save the ranges to this file
  -r FILE      scale by the ranges and limits in this file
{_SHARED_HELP}

Example: svmfast scale -s ranges train.txt > train.scaled
         svmfast scale -r ranges test.txt > test.scaled"""

LINEAR_HELP = f"""\
Usage: svmfast linear [options] training_file [model_file]

Train a linear SVM as LIBLINEAR's train does. The default model file is the training
file's name plus ".model", in the current directory. Indices start at 1.

{_DATA_HELP}

Options:
  -s TYPE      1, 2    squared hinge loss (default 1)
               3       hinge loss
               4       Crammer and Singer's multiclass loss
               5       squared hinge loss with the l1 penalty
               11, 12  regression, squared epsilon-insensitive loss
               13      regression, epsilon-insensitive loss
  -c C         cost of an error (default 1)
  -p EPSILON   errors up to this size cost nothing in regression (default 0.1)
  -e GAP       stop at this relative duality gap, at most 0.001 (default 0.0001)
  -B BIAS      add a feature of this value, for an intercept (default -1: none)
  -R           do not penalise the intercept; needs -B 1, and -s 2, 5 or 11
  -wLABEL X    multiply that class's C by X, as in -w1 5 or -w-1 0.5
  -v N         print the score of N-fold cross-validation, and save no model
  -C           search for C (-s 2), or for C and -p (-s 11), and save no model
{_QUIET_HELP} but -v's or -C's result
{_SHARED_HELP}

Example: svmfast linear -B 1 -c 0.5 train.txt my.model"""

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
{_QUIET_HELP} but -v's result
{_SHARED_HELP}

Example: svmfast train -c 8 -g 0.05 train.txt my.model"""

PREDICT_HELP = f"""\
Usage: svmfast predict [options] test_file model_file output_file

Write a prediction per line as svm-predict does, or with a model of LIBLINEAR's as its
predict does. Print the score against the test file's labels, if it has any.

{_DATA_HELP}

Options:
  -b 0|1       also write probabilities, from a model trained with -b 1 or a logistic
               one of LIBLINEAR's (default 0)
  --decision-values
               also write the decision values, in LIBSVM's order and sign
{_QUIET_HELP}
{_SHARED_HELP}

Example: svmfast predict test.txt my.model predictions.txt"""

GRID_HELP = f"""\
Usage: svmfast grid [options] training_file

Cross-validate on a grid of C and gamma, as grid.py does. The last line printed holds
the best C, its gamma, with -s 3 its p, and its accuracy or mean squared error.

{_DATA_HELP}

Options:
  -s TYPE      0 C-SVC (default), 3 epsilon-SVR, 4 nu-SVR
  -log2c BEGIN,END,STEP   exponents of C, or null to keep -c
                          (default -5,15,2; in regression -1,6,1)
  -log2g BEGIN,END,STEP   exponents of gamma, or null to keep -g
                          (default 3,-15,-2; in regression 0,-8,-1)
  -log2p BEGIN,END,STEP   exponents of -s 3's p, or null to keep -p (default -8,-1,1)
  -v N         number of folds (default 5)
  -out FILE    where to write each point's score, or null for nowhere (default:
               the training file's name plus ".out", in the current directory)
  -png FILE    draw a heat map of the scores; needs Matplotlib
  -t, -d, -r, -n, -m, -e, -h, -wLABEL   as in svmfast train
{_QUIET_HELP} but the last line
{_SHARED_HELP}

Example: svmfast grid -log2c -1,7,2 -log2g -1,-9,-2 train.txt"""

RUN_HELP = """\
Usage: svmfast run script.py [arguments]
       svmfast run -m module [arguments]
       svmfast run -c code [arguments]

Run a program as python does, after svmfast.patch_sklearn(), so that scikit-learn's
SVMs and KernelRidge use svmfast's solvers. The arguments are the program's, and so
is the exit status.

Example: svmfast run train.py --folds 10"""
