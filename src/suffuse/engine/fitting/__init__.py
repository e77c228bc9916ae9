"""Small learners that know nothing of graphs: ridges, logistic fits, boosted trees and the simplex."""
