-- name: end_writer
KILL QUERY WHERE JSONExtractString(Settings['log_comment'], 'writer') = {writer:String} SYNC;
