//! coldframe's model client, with scripted and recorded replies.
