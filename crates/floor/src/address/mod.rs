//! Host names, services, and which addresses are public.
