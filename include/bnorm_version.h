/// @file
/// The version of these headers. bnorm_version() gives that of the library.

#ifndef BNORM_VERSION_H
#define BNORM_VERSION_H

/// That of the oneDNN whose API this is, so that a renamed program's version checks choose the
/// right code.
#define BNORM_VERSION_MAJOR 3
/// That of the same oneDNN as #BNORM_VERSION_MAJOR.
#define BNORM_VERSION_MINOR 13
/// Counts bnorm's own releases.
#define BNORM_VERSION_PATCH 1

#endif
