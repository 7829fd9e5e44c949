mod evaluation;
mod orderings;
mod program;
mod reading;
