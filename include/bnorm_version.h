/// @file
/// The version of these headers. bnorm_version() gives that of the library.
///
/// The major and minor numbers are those of the oneDNN whose API this is, so that a renamed
/// program's version checks choose the right code. The patch number counts bnorm's own releases.

#ifndef BNORM_VERSION_H
#define BNORM_VERSION_H

#define BNORM_VERSION_MAJOR 3
#define BNORM_VERSION_MINOR 13
#define BNORM_VERSION_PATCH 1

#endif
