# OLD NAME: this whole file
from svmfast._estimators._subclasses import check_subclass as check_subclass
from svmfast._estimators._subclasses import public_class as public_class
from svmfast._estimators._to_sklearn import check_tied_votes as check_tied_votes
from svmfast._estimators._to_sklearn import kernel_svm_to_sklearn as kernel_svm_to_sklearn
from svmfast._estimators._to_sklearn import with_requests as with_requests
