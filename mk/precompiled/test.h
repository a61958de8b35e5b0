// Headers that nearly every test needs. Sources still include what they use.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <random>

#include "mk/precompiled/product.h"
