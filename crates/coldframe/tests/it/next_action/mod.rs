//! Every refusal's next action, run as printed.
