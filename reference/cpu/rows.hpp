#pragma once

#include <Eigen/Core>

#include "core/step.hpp"

namespace fusebench::cpu {

/// An operand as Eigen rows, counted over all axes but the last. False if the operand is absent.
template <class T>
class Rows {
 public:
  using Row = Eigen::Map<Eigen::Array<T, Eigen::Dynamic, 1>, Eigen::Unaligned, Eigen::InnerStride<>>;

  Rows(const Step& step, std::string_view name, std::byte* base) : view_(step.find(name)), base_(base) {}

  explicit operator bool() const { return view_ != nullptr; }
  int64_t count() const { return view_->rows(); }
  int64_t columns() const { return view_->columns(); }

  Row operator[](int64_t row) const {
    return {reinterpret_cast<T*>(base_ + view_->row_offset(row)), columns(),
            Eigen::InnerStride<>(view_->stride.back())};
  }

 private:
  const View* view_;
  std::byte* base_;
};

}  // namespace fusebench::cpu
